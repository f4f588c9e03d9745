"""Every setting, read from the environment: `EVALSERVE_` and its name in capitals."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any

import joblib
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    field_validator,
)
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from evalserve_db.database import parse_url
from evalserve_db.tables import DEFAULT_PROJECT
from evalserve_service.schemas.faults import MustBe
from evalserve_service.schemas.limits import Limits
from evalserve_service.schemas.memory import total_memory_mb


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
    MustBe("* or an origin such as https://dashboard.example"),
]


def checked_location(location: str) -> str:
    """A setting's folder, in full."""
    if re.fullmatch(r"s3://[\w.-]+(/[^?#]*)?", location):
        return location.rstrip("/")
    if "://" in location or not location:
        raise ValueError("must be a folder, or s3://bucket/prefix. Credentials go in the AWS_* variables")
    return str(Path(location).absolute())


Location = Annotated[str, AfterValidator(checked_location)]


def _json(given: Any) -> Any:
    try:
        return from_json(given) if isinstance(given, str) else given
    except ValueError as error:
        raise ValueError(f"is not valid JSON: {error}") from None


def _root_path(path: str) -> str:
    if not re.fullmatch(r"(/[\w~-][\w.~-]*)*/?", path, re.ASCII):
        raise ValueError("must be a path such as /tools/evalserve")
    return path.removesuffix("/")


def _proxy(text: str) -> str:
    return text if text == "*" else str(ipaddress.ip_network(text, strict=False))


class Access(BaseModel):
    """Who may use a project."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    keys: list[SecretStr] = []
    read_keys: list[SecretStr] = []
    sources: list[str] = []

    def secrets(self) -> set[str]:
        return {key.get_secret_value() for key in (*self.keys, *self.read_keys)}


def _with_default(projects: dict[str, Access], keys: list[SecretStr], read_keys: list[SecretStr]) -> dict[str, Access]:
    listed = projects.get(DEFAULT_PROJECT, Access())
    return projects | {DEFAULT_PROJECT: Access(keys=keys + listed.keys, read_keys=read_keys + listed.read_keys)}


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(
        env_prefix="EVALSERVE_", env_ignore_empty=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    database_url: SecretStr = Field(SecretStr("sqlite:///evalserve.db"), description="SQLite file or Postgres database")
    api_keys: Keys = Field([], description="API keys with full access")
    read_keys: Keys = Field([], description="API keys with read-only access (GET requests)")
    sources: Annotated[dict[str, Location], NoDecode, BeforeValidator(_json)] = Field(
        {}, description="Folders or s3:// URLs, by name, whose Parquet files may be registered as datasets"
    )
    scratch: Location | None = Field(
        None, description="A folder or s3:// URL for the temporary files of evaluations that run in parts"
    )
    projects: Annotated[dict[str, Access], NoDecode, BeforeValidator(_json)] = Field(
        {}, description="More projects, each with its own keys, runs and datasets"
    )
    root_path: Annotated[str, AfterValidator(_root_path)] = Field(
        "", description="The URL path under which a proxy serves evalserve"
    )
    trusted_proxies: Annotated[list[Annotated[str, AfterValidator(_proxy)]], NoDecode, _COMMAS] = Field(
        [], description="Addresses or networks whose X-Forwarded headers are trusted"
    )
    allow_no_keys: bool = Field(False, description="Listen beyond loopback although no key is set")
    require_keys: bool = Field(False, description="Refuse to start without a key, even on loopback")
    published_on: str | None = Field(
        None, description="In a container, the host address on which the service's port is published"
    )
    allowed_hosts: Annotated[list[Annotated[str, StringConstraints(to_lower=True)]], NoDecode, _COMMAS] = Field(
        [], description="Host names, other than localhost, that a service without keys accepts"
    )
    cors_origins: Annotated[list[Origin], NoDecode, _COMMAS] = Field(
        [], description="Origins whose web pages may call the API (CORS)"
    )
    cores: PositiveInt = Field(
        default_factory=joblib.cpu_count, description="Number of model fits that a worker runs at once"
    )
    dask_scheduler: str | None = Field(None, description="Send fits to this Dask cluster")
    lease_seconds: float = Field(
        15, ge=0.5, description="Seconds that a worker may be silent before its run goes to another worker"
    )
    max_attempts: PositiveInt = Field(
        5, description="A run fails after this many workers in a row die while running it"
    )
    max_fit_memory_mb: PositiveInt = Field(
        default_factory=lambda: total_memory_mb() // 2, description="Maximum memory for one model fit"
    )
    max_queued_runs: PositiveInt = Field(10_000, description="Maximum queued or running runs per project")
    max_large_requests: PositiveInt = Field(8, description="Maximum concurrent requests that send or load over 8 MB")
    retention_days: float | None = Field(None, gt=0, le=36_500, description="Delete runs this many days after they end")

    @field_validator("database_url")
    @classmethod
    def _names_a_database(cls, url: SecretStr) -> SecretStr:
        parse_url(url.get_secret_value())
        return url

    @field_validator("projects")
    @classmethod
    def _each_key_has_one_project(cls, projects: dict[str, Access], info: ValidationInfo) -> dict[str, Access]:
        for name, access in projects.items():
            if not re.fullmatch(r"\S(.{0,98}\S)?", name) or not name.isprintable():
                raise ValueError("a project's name has 1 to 100 printable characters")
            # A project without keys, or with an empty one, would leave the service open.
            if not access.secrets() or any(not key or key != key.strip() for key in access.secrets()):
                raise ValueError(f"the project {name!r} needs keys, none of them empty or with spaces around it")
            if unknown := sorted(set(access.sources) - set(info.data.get("sources", access.sources))):
                raise ValueError(f"the project {name!r} names the source {unknown[0]!r}, which EVALSERVE_SOURCES lacks")
        owners: dict[str, str] = {}
        everyone = _with_default(projects, info.data.get("api_keys", []), info.data.get("read_keys", []))
        for name, access in everyone.items():
            for key in access.secrets():
                if owners.setdefault(key, name) != name:
                    raise ValueError(f"the projects {owners[key]!r} and {name!r} share a key. Give each its own")
        return projects

    @property
    def access(self) -> dict[str, Access]:
        """For each project, the default one included."""
        return _with_default(self.projects, self.api_keys, self.read_keys)

    def sources_of(self, project: str) -> dict[str, str]:
        """The default project has all."""
        names = self.sources if project == DEFAULT_PROJECT else self.projects[project].sources
        return {name: self.sources[name] for name in names}

    @property
    def has_keys(self) -> bool:
        return bool(self.api_keys or self.read_keys or self.projects)
