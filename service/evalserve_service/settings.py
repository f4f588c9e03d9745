"""Every setting, read from the environment: `EVALSERVE_` and its name in capitals."""

from typing import Annotated, Any

import joblib
import psutil
from pydantic import BeforeValidator, Field, PositiveInt, SecretStr, StringConstraints, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from evalserve_db.database import parse_url
from evalserve_service.limits import Limits


def _split_at_commas(given: Any) -> Any:
    return [item.strip() for item in given.split(",") if item.strip()] if isinstance(given, str) else given


_COMMAS = BeforeValidator(_split_at_commas)


def _keys(given: Any) -> Any:
    """A list that was meant to hold keys, such as "$ONE,$TWO" with neither set, must not open the service."""
    if (keys := _split_at_commas(given)) == [] and isinstance(given, str) and given:
        raise ValueError("is set but holds no key. Give one, or unset it")
    return keys


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_keys)]
Origin = Annotated[
    str,
    BeforeValidator(lambda origin: origin.lower().removesuffix("/")),
    StringConstraints(pattern=r"^(\*|[a-z][a-z0-9+.-]*://[^/\s*]+)$"),
]


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="EVALSERVE_", env_ignore_empty=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    database_url: SecretStr = Field(SecretStr("sqlite:///evalserve.db"), description="SQLite file or Postgres database")
    api_keys: Keys = Field([], description="Keys that may do everything")
    read_keys: Keys = Field([], description="Keys that may only GET")
    allow_no_keys: bool = Field(False, description="Listen beyond loopback although no key is set")
    allowed_hosts: Annotated[list[Annotated[str, StringConstraints(to_lower=True)]], NoDecode, _COMMAS] = Field(
        [], description="Host names, other than localhost, that reach a service without keys"
    )
    cors_origins: Annotated[list[Origin], NoDecode, _COMMAS] = Field([], description="Origins whose pages may call")
    cores: PositiveInt = Field(default_factory=joblib.cpu_count, description="Fits that a worker runs at once")
    dask_scheduler: str | None = Field(None, description="Send fits to this Dask cluster")
    lease_seconds: float = Field(15, ge=0.5, description="A run whose worker is silent this long goes to another")
    max_attempts: PositiveInt = Field(5, description="A run fails when this many workers in a row die holding it")
    max_fit_memory_mb: PositiveInt = Field(
        default_factory=lambda: psutil.virtual_memory().total // 2**21, description="Memory that one fit may take"
    )
    max_queued_runs: PositiveInt = Field(10_000, description="Runs that are queued or running")
    max_large_requests: PositiveInt = Field(8, description="Requests in flight that send or load over 8 MB")
    retention_days: float | None = Field(None, gt=0, le=36_500, description="Delete runs this long after they end")

    @field_validator("database_url")
    @classmethod
    def _names_a_database(cls, url: SecretStr) -> SecretStr:
        parse_url(url.get_secret_value())
        return url

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys)
