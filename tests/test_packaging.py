"""The wheel, the pins and the compose file agree with the code."""

import re
import tomllib
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest
import typer
import yaml
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from typer.main import get_command

from evalserve_api.cli import _refuse_if_open, app
from evalserve_service.settings import Settings
from tests import in_process

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {
        path.relative_to(ROOT / layer).as_posix()
        for layer in ("api", "service", "db")
        for path in (ROOT / layer).glob("evalserve*/**/*")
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
    assert [port["host_ip"] for port in ports] == [SERVICES["api"]["environment"]["EVALSERVE_PUBLISHED_ON"]]
    assert ports[0]["host_ip"].endswith(":-127.0.0.1}")
    assert "EVALSERVE_ALLOW_NO_KEYS" not in named


def test_compose_gives_secrets_only_where_they_are_needed_and_as_they_are():
    files = {name: service["env_file"][0]["format"] for name, service in SERVICES.items() if "env_file" in service}
    assert files == {"api": "raw", "worker": "raw"}
    assert "EVALSERVE_API_KEYS" not in SERVICES["api"]["environment"]
    assert SERVICES["postgres"]["network_mode"] == "none"


@pytest.mark.parametrize(
    ("host", "variables", "refusal"),
    [
        ("0.0.0.0", {"PUBLISHED_ON": "127.0.0.1"}, None),
        ("0.0.0.0", {"PUBLISHED_ON": "0.0.0.0", "API_KEYS": "k"}, None),
        ("0.0.0.0", {"PUBLISHED_ON": "0.0.0.0"}, "beyond loopback"),
        ("0.0.0.0", {"PUBLISHED_ON": "127.0.0.1", "API_KEY": "k"}, "Did you mean EVALSERVE_API_KEYS"),
        ("0.0.0.0", {"ALLOW_NO_KEYS": "true", "PROJECT": "{}"}, "Did you mean EVALSERVE_PROJECTS"),
        ("0.0.0.0", {"ALLOW_NO_KEYS": "true", "PORT": "tcp://service:80", "URL": "x"}, None),
        ("127.0.0.1", {"API_KEY": "the client's"}, None),
        ("127.0.0.1", {"REQUIRE_KEYS": "true"}, "no key has reached"),
    ],
)
def test_the_service_fails_closed(host, variables, refusal, monkeypatch, capsys):
    for name, value in variables.items():
        monkeypatch.setenv(f"EVALSERVE_{name}", value)
    with pytest.raises(typer.Exit) if refusal else nullcontext():
        _refuse_if_open(Settings(), host)
    assert (refusal or "") in capsys.readouterr().err


def test_a_port_that_is_published_more_widely_than_was_said_is_refused(tmp_path):
    with in_process.serve(f"sqlite:///{tmp_path}/db", published_on="127.0.0.1") as api:
        statuses = [api.get("/v1/runs", headers={"Host": host}).status_code for host in ("127.0.0.1:80", "192.0.2.7")]
    assert statuses == [200, 403]


@pytest.mark.parametrize(("service", "options"), [("api", {"host": "0.0.0.0", "worker": False}), ("worker", {})])
def test_compose_commands_parse(service, options):
    program, name, *arguments = SERVICES[service]["command"]
    assert program == "evalserve"
    parsed = get_command(app).commands[name].make_context(name, arguments).params
    assert options.items() <= parsed.items()
