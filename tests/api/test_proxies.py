"""Under a sub-path, and behind a proxy."""

import re

import pytest

from evalserve_service.settings import Settings
from harness.runs import SMALL, problem
from harness.servers import sqlite_url
from tests import in_process

pytestmark = pytest.mark.slow

ROOT = "/tools/eval"
FORWARDED = {"X-Forwarded-Host": "models.example", "X-Forwarded-Proto": "https"}


@pytest.fixture(scope="module")
def below(tmp_path_factory):
    settings = {"root_path": f"{ROOT}/", "api_keys": "key", "trusted_proxies": "10.0.0.0/8, 127.0.0.1"}
    with in_process.serve(sqlite_url(tmp_path_factory.mktemp("below")), **settings) as api:
        api.auth = ("", "key")
        yield api


@pytest.mark.parametrize("prefix", [ROOT, ""], ids=["passed on", "stripped"])
def test_every_link_stays_below_the_sub_path(below, prefix):
    run = below.post(f"{prefix}/v1/evaluations", json=SMALL | {"tags": {"a": "b"}}, headers={"Idempotency-Key": "k"})
    dataset = below.post(f"{prefix}/v1/datasets", files={"file": ("a.csv", "a,b\n1,2\n")})
    made = [answer.headers["location"] for answer in (run, dataset)]
    assert made == [f"{ROOT}/v1/runs/{run.json()['id']}", f"{ROOT}/v1/datasets/{dataset.json()['id']}"]
    for path in ("/", "/docs", "/runs/none", *(each.removeprefix(f"{ROOT}/v1") for each in made)):
        links = re.findall(r"""(?:href|src|action)="(/[^"]*)|url: '([^']*)""", below.get(prefix + path).text)
        assert links
        for link in {"".join(each) for each in links if "format=" not in each[0]}:
            assert link.startswith(f"{ROOT}/"), path
            is_for_post = link.endswith("/sign-out")
            assert below.get(prefix + link.removeprefix(ROOT)).status_code == (405 if is_for_post else 200), link
    assert below.get(f"{prefix}/openapi.json").json()["servers"] == [{"url": ROOT}]


@pytest.mark.parametrize("prefix", [ROOT, ""])
def test_the_same_paths_are_open(below, prefix):
    for path, status in (("/readyz", 200), ("/docs", 200), ("/v1/runs", 401), ("/", 401), (f"{ROOT}{ROOT}/docs", 401)):
        assert below.get(prefix + path, auth=None).status_code == status


def test_a_trusted_proxy_names_the_host_and_scheme(below):
    redirect = below.get("/v1/runs/", headers=FORWARDED)
    assert redirect.headers["location"] == f"https://models.example{ROOT}/v1/runs"
    assert below.post(
        "/v1/evaluations", json=SMALL, headers=FORWARDED | {"Origin": "https://models.example"}
    ).is_success


@pytest.mark.parametrize("trusted", ["", "10.0.0.1"])
def test_another_caller_does_not(tmp_path, trusted):
    with in_process.serve(sqlite_url(tmp_path), trusted_proxies=trusted) as api:
        refused = api.post("/v1/evaluations", json=SMALL, headers=FORWARDED | {"Origin": "https://models.example"})
        problem(refused, 403, "origin_not_allowed")


def test_a_forwarded_host_does_not_hide_a_rebound_name(tmp_path):
    with in_process.serve(sqlite_url(tmp_path), trusted_proxies="*") as api:
        for host, forwarded in (("other.example", "localhost"), ("localhost", "other.example")):
            problem(api.get("/v1/runs", headers={"Host": host, "X-Forwarded-Host": forwarded}), 403, "host_not_allowed")


@pytest.mark.parametrize("setting", [{"root_path": "tools"}, {"root_path": "//host"}, {"trusted_proxies": "nginx"}])
def test_bad_settings(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Settings(**setting)
