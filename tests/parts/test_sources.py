"""Registering files in a source, and using them as any other dataset."""

import json
import os
from datetime import date
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from evalserve_client import Client
from evalserve_service.runs.sources.folders import data_files
from evalserve_service.runs.sources.roots import Root
from evalserve_service.schemas.errors import InvalidRequest
from evalserve_service.settings import Settings
from harness import servers
from harness.runs import problem, succeeded
from tests import in_process
from tests.parts.calls import PLAIN, register, registered, rows, write_days

pytestmark = pytest.mark.slow

ROWS = rows(3000)
TINY = pl.DataFrame({"y": [0, 1], "s": [0.2, 0.7]})


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    root = tmp_path_factory.mktemp("top") / "lake"
    write_days(root / "days", ROWS, row_group_size=300)
    for name in ("_SUCCESS", "README.md", ".0.parquet.crc"):
        (root / "days" / name).write_text("no table")
    return root


@pytest.fixture(scope="module")
def api(lake):
    with servers.serve(lake.parent, sources=json.dumps({"lake": str(lake)}), max_rows=2000) as client:
        yield client


def folder_of(lake, name, **files):
    for path, table in files.items():
        (file := lake / name / f"{path}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table.to_arrow() if isinstance(table, pl.DataFrame) else table, file)
    return name


def test_a_folder_is_described_read_and_left_in_place(api, lake):
    with Client(str(api.base_url)) as client:
        dataset = client.register("lake", "days/")
    assert (dataset["n_rows"], dataset["source"], dataset["path"]) == (3000, "lake", "days/")
    columns = {column["name"]: (column["type"], column["n_missing"]) for column in dataset["columns"]}
    assert (columns["day"], columns["gappy"]) == (("number", 0), ("number", ROWS["gappy"].null_count()))
    path, whole = f"/v1/datasets/{dataset['id']}", ROWS.with_columns(day=pl.int_range(3000) // 1000)
    assert api.get(path).json() == dataset
    for offset, limit in ((0, 3000), (990, 20), (2999, 5), (3000, 1)):
        found = api.get(f"{path}/rows", params={"offset": offset, "limit": limit}).json()
        assert found == whole[offset : offset + limit].to_dicts()
    profile = api.get(f"{path}/profile", params={"target": "y"}).json()
    assert profile["n_rows"] == 3000
    assert "the first ones of 3 row groups" in profile["sample"]
    assert [str(ROWS["y"][row]) for row in profile["pca"]["row"]] == profile["pca"]["label"]
    assert "first ones" in api.get(f"/datasets/{dataset['id']}").text
    problem(api.post(f"{path}/rows", json={"data": {"y": [1]}}), 409)
    assert api.delete(path).status_code == 204
    assert (lake / "days/day=0/0.parquet").exists()


def test_where_skips_partitions_and_rows_keep_their_numbers(api, lake):
    dataset = registered(api, write_days(lake / "skipped", ROWS).name)
    fit = {"dataset": dataset, "target": "y", "features": ["s"], "models": [{"type": "lda"}]}
    assert "MAX_ROWS" in problem(api.post("/v1/cross-validations", json=fit), 422)["detail"]
    (lake / "skipped/day=0/0.parquet").unlink()
    where = {"where": {"DAY": {"from": 2}, "site": ["a"]}}
    expected = [row for row in range(2000, 3000) if ROWS["site"][row] == "a"]
    for route, request in ((f"datasets/{dataset}/evaluations", PLAIN), ("cross-validations", fit)):
        run = succeeded(api, route, request | where)
        assert sorted(row["row"] for row in api.get(f"/v1/runs/{run['id']}/predictions").json()) == expected


def test_files_of_other_writers_get_common_types(api, lake):
    first = pa.table(
        {
            "n": pa.array([1], pa.int32()),
            "s": pa.array([0.7], pa.float32()),
            "d": pa.array([Decimal(1)], pa.decimal128(38, 18)),
            "late": pa.nulls(1),
            "p": [{"cat": 0.25}],
            "t": pa.array([" a "]).dictionary_encode(),
        }
    )
    second = pa.table({"t": [""], "p": [{"cat": 0.5}], "late": [3], "s": [float("nan")], "n": [2.5], "d": [0.1]})
    files = {"on=2026-01-09/k=007/a": first, "on=2026-01-10/k=__HIVE_DEFAULT_PARTITION__/a": second}
    files |= {"on=2026-01-11/k=x/empty": TINY.clear(), "_rejected/a": TINY}
    found = api.get(f"/v1/datasets/{registered(api, folder_of(lake, 'mixed', **files))}/rows?format=parquet").content
    assert pl.read_parquet(found).to_dicts() == [
        {"n": 1, "s": 0.7, "d": 1, "late": None, "p.cat": 0.25, "t": "a", "on": date(2026, 1, 9), "k": "007"},
        {"n": 2.5, "s": None, "d": 0.1, "late": 3, "p.cat": 0.5, "t": None, "on": date(2026, 1, 10), "k": None},
    ]


@pytest.mark.parametrize(
    ("name", "files", "words"),
    [
        ("columns", {"a": TINY, "b": TINY.rename({"s": "score"})}, "only one has 's', 'score'"),
        ("types", {"a": TINY, "b": TINY.cast(pl.String)}, "different types in the column 'y'"),
        ("keys", {"day=1/a": TINY, "b": TINY}, "different partitions"),
        ("delta", {"a": TINY, "_delta_log/0": TINY}, "Delta"),
        ("empty", {"a": TINY.clear()}, "no rows"),
        ("absent", {}, "no Parquet file"),
    ],
)
def test_a_folder_that_is_no_one_table_is_refused(api, lake, name, files, words):
    assert words in problem(register(api, folder_of(lake, name, **files)), 422)["detail"]


def test_nothing_outside_the_root_is_reached_or_named(api, lake):
    outside = lake.parent / folder_of(lake.parent, "lake-private", a=TINY)
    (lake / folder_of(lake, "inner", a=TINY) / "out").symlink_to(outside)
    (lake / folder_of(lake, "loop", a=TINY) / "again").symlink_to(lake / "loop")
    os.mkfifo(lake / "pipe.parquet")
    paths = ["../lake-private", "days/../../lake-private", "inner", "inner/out", "inner/out/a.parquet", "inner/out/b"]
    for path in (*paths, "loop", "pipe.parquet", "a\0b", "x" * 300, "days/README.md", "days/README.md/a"):
        assert str(lake.parent) not in problem(register(api, path), 422)["detail"], path
    for path in (str(outside), f"file://{outside}", "s3://bucket/key"):
        problem(register(api, path), 422)
    problem(register(api, "days", source="other"), 422)
    dataset = registered(api, "inner/a.parquet")
    (lake / "inner/a.parquet").unlink()
    (lake / "inner/a.parquet").symlink_to(outside / "a.parquet")
    assert "by a link" in problem(api.get(f"/v1/datasets/{dataset}/rows"), 422)["detail"]


def test_a_file_that_changes_or_goes_is_named(api, lake):
    dataset, file = registered(api, folder_of(lake, "changing", a=TINY)), lake / "changing/a.parquet"
    before = file.stat()
    folder_of(lake, "changing", a=TINY.with_columns(s=pl.Series([0.3, 0.9])))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    for how in ("has changed", "has gone"):
        found = problem(api.post(f"/v1/datasets/{dataset}/evaluations", json=PLAIN), 422, "source_changed")
        assert f"'changing/a.parquet' {how}" in found["detail"]
        file.unlink(missing_ok=True)


def test_a_project_has_only_its_own_sources(lake, database_url):
    sources = {"lake": str(lake), "days": str(lake / "days")}
    projects = {"risk": {"keys": ["r"], "sources": ["days"]}}
    risk, default = ({"headers": {"Authorization": f"Bearer {key}"}} for key in "rd")
    with in_process.serve(database_url, sources=sources, projects=projects, api_keys="d") as api:
        assert "There are 'days'." in problem(register(api, "days", **risk), 422)["detail"]
        assert register(api, "days", **default).status_code == 201
        path = register(api, "", "days", **risk).headers["location"]
        assert api.get(f"{path}/rows?limit=1", **risk).status_code == 200
    with in_process.serve(database_url, sources=sources, projects={"risk": {"keys": ["r"]}}) as api:
        assert "no source" in problem(api.get(f"{path}/rows?limit=1", **risk), 422)["detail"]


def test_too_many_rows_are_refused_from_the_footers(lake, tmp_path):
    with in_process.serve(servers.sqlite_url(tmp_path), sources={"lake": str(lake)}, max_source_rows=2999) as api:
        assert "MAX_SOURCE_ROWS" in problem(register(api, "days"), 422, "over_limit")["detail"]


@pytest.mark.parametrize(
    "settings",
    [
        {"sources": {"a": "s3://key:hush@bucket"}},
        {"scratch": "https://host/hush"},
        {"projects": {"risk": {"keys": ["hush"], "sources": ["absent"]}}},
    ],
)
def test_a_wrong_setting_stops_the_start_and_shows_no_secret(settings):
    with pytest.raises(ValidationError) as caught:
        Settings(**settings)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize(
    "marker", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json", "_spark_metadata/0"]
)
def test_a_path_within_a_table_with_a_log_is_refused(api, lake, marker):
    name = folder_of(lake, f"logged{len(marker)}", **{"data/day=1/a": TINY})
    (file := lake / name / marker).parent.mkdir()
    file.write_text("{}")
    for path in (name, f"{name}/data/day=1", f"{name}/data/day=1/a.parquet"):
        assert "Delta, Iceberg or Hudi" in problem(register(api, path), 422)["detail"]
    with pytest.raises(InvalidRequest, match="lies within"):
        data_files(Root("inner", str(lake / name / "data")), "")


def test_a_folder_that_is_being_written_is_refused_before_its_first_file(api, lake):
    name = folder_of(lake, "spark", a=TINY)
    (lake / name / "_temporary").mkdir()
    assert "_temporary" in problem(register(api, name), 422)["detail"]


@pytest.mark.parametrize(
    ("other", "is_taken"),
    [
        *(("part-0-1f.c000", True), ("part-0-1f-c000.snappy", True), ("b.parquet.gzip", True)),
        *(("a.parquet.bak", False), ("b.tmp", False), ("a.parquet.1", False), ("a.parquet~", False)),
    ],
)
def test_parquet_under_another_ending_is_taken_or_named(api, lake, other, is_taken):
    name = folder_of(lake, f"ending {other}", a=TINY)
    TINY.write_parquet(lake / name / other)
    (lake / name / "a.parquet.md5").write_text("0" * 32)
    response = register(api, name)
    assert response.json()["n_rows"] == 4 if is_taken else f"/{other}'" in problem(response, 422)["detail"]


def test_a_filter_loses_no_partition_to_its_spelling(api, lake):
    name = folder_of(lake, "spelled", **{f"v={v}/month={m}/a": TINY for v in ("1.1", "1.10") for m in ("01", "10")})
    route = f"datasets/{registered(api, name)}/evaluations"
    for where in ({"month": [1, 10]}, {"month": ["1", "10"]}, {"v": [1.1]}):
        assert "written differently" in problem(api.post(f"/v1/{route}", json=PLAIN | {"where": where}), 422)["detail"]
    assert succeeded(api, route, PLAIN | {"where": {"v": ["1.1"], "month": ["01"]}})["result"]["n"] == 2
