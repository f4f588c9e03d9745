"""The named limits. Each is a setting: `EVALSERVE_` and its name in capitals."""

from pydantic import BaseModel, Field, PositiveInt

from evalserve_service.schemas.errors import OverLimit
from evalserve_service.schemas.memory import total_memory_mb


class Limits(BaseModel):
    max_body_mb: PositiveInt = Field(
        default=512, description="Maximum size of a request; a compressed file may unpack to 16 times this"
    )
    max_rows: PositiveInt = Field(default=50_000_000, description="Maximum rows in a table or an array")
    max_source_rows: PositiveInt = Field(default=10_000_000_000, description="Maximum rows in a dataset in a source")
    max_columns: PositiveInt = Field(default=20_000, description="Maximum columns in a table")
    max_classes: PositiveInt = Field(default=1_000, description="Maximum classes in a target")
    max_models: PositiveInt = Field(default=50, description="Maximum models in one run")
    max_slice_values: PositiveInt = Field(
        default=1_000, description="Maximum slice values in one request, over all slices"
    )
    max_curve_points: PositiveInt = Field(
        default=2_000_000, description="Maximum curve points, over all models and classes"
    )
    max_resamples: PositiveInt = Field(default=100_000, description="Bootstrap resamples")
    max_fits: PositiveInt = Field(default=50_000, description="Maximum model fits in one run, including grid searches")
    max_read_memory_mb: PositiveInt = Field(
        default_factory=lambda given: min(total_memory_mb() // 2, 256 + 48 * given.get("max_body_mb", 0)),
        description="Maximum total memory for reading files",
    )
    evaluation_memory_mb: PositiveInt = Field(
        default_factory=lambda: total_memory_mb() // 4,
        description="An evaluation of a dataset that would need more memory than this runs in parts",
    )

    def without_secrets(self) -> "Limits":
        """Of settings: these fields alone."""
        return Limits.model_construct(**{name: getattr(self, name) for name in Limits.model_fields})

    @property
    def max_unpacked_bytes(self) -> int:
        return 16 * self.max_body_mb * 2**20

    def check(self, setting: str, count: int, what: str, pointer: str | None = None) -> None:
        """Refuse `count` of `what` if the limit named `setting` is lower."""
        limit: int = getattr(self, setting)
        if count > limit:
            raise OverLimit(
                f"{count:,} {what} are more than the limit of {limit:,}. "
                f"Send fewer, or raise EVALSERVE_{setting.upper()}.",
                pointer,
            )
