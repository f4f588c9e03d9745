"""The wheel, the pins and the compose file agree with the code."""

import re
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.main import get_command

from evalserve_api.cli import app
from evalserve_service.settings import Settings

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {
        path.relative_to(ROOT / layer).as_posix()
        for layer in ("api", "service", "db")
        for path in (ROOT / layer).glob("evalserve_*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize("folder", [".", "client"])
def test_every_dependency_is_pinned_to_a_version_that_it_allows(folder):
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = dict(re.fullmatch(r"([\w.-]+)==([\w.]+)(?: ; [^/]+)?", line).groups() for line in lines)
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project.get("optional-dependencies", {}).values()):
        for wanted in map(Requirement, group):
            pin = pins.get(canonicalize_name(wanted.name))
            assert pin, f"{wanted.name} has no pin; run `make constraints`"
            assert pin in wanted.specifier, f"{wanted} is pinned at {pin}; run `make constraints`"


def test_compose_names_real_settings_and_publishes_on_loopback_only():
    named = {name for service in SERVICES.values() for name in service.get("environment", {}) if "EVALSERVE" in name}
    assert named <= {f"EVALSERVE_{name.upper()}" for name in Settings.model_fields}
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"]


@pytest.mark.parametrize(("service", "options"), [("api", {"host": "0.0.0.0", "worker": False}), ("worker", {})])
def test_compose_commands_parse(service, options):
    program, name, *arguments = SERVICES[service]["command"]
    assert program == "evalserve"
    parsed = get_command(app).commands[name].make_context(name, arguments).params
    assert options.items() <= parsed.items()
