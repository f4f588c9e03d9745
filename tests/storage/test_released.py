"""Today's code on the databases that each released schema wrote."""

import json
import lzma
from collections import namedtuple
from contextlib import ExitStack, closing, suppress
from itertools import count

import pytest
import sqlalchemy as sa
from pydantic import TypeAdapter

from evalserve_api.run_types import Run
from evalserve_db.chunks import Parts
from evalserve_db.database import Database, DatabaseUnavailable
from evalserve_db.migrate import migrate
from evalserve_db.tables import dataset_chunks, run_chunks, unconverted
from evalserve_service.runs.store.conversion import convert_old_data
from harness.runs import ended, succeeded, without_times
from harness.servers import scratch_postgres, sqlite_url
from tests import in_process
from tests.storage.record_release import RELEASED

pytestmark = pytest.mark.slow

RECORDINGS = sorted(path.name.partition(".")[0] for path in RELEASED.glob("*.sqlite.xz"))
FIRST_KINDS = {"evaluation", "cross_validation", "validation_curve", "learning_curve", "bias_variance"}
Counts = namedtuple("Counts", "queued finished with_predictions twins downloads")
COUNTS = {
    "0001": Counts(1, 7, 5, 0, 0),
    "0001-all-queued": Counts(7, 10, 11, 7, 7),
    "0002": Counts(8, 11, 13, 8, 8),
    "0003": Counts(8, 12, 14, 8, 9),
    "0004": Counts(8, 13, 15, 8, 10),
}


def copy_rows(source_url, target_url, revision):
    """Into a database of the other kind, at the same revision."""
    with closing(Database(source_url)) as source, closing(Database(target_url)) as target:
        migrate(target, revision)
        with source.read() as reading, target.write() as writing:
            (found := sa.MetaData()).reflect(reading)
            for table in found.sorted_tables:
                rows = [dict(row) for row in reading.execute(sa.select(table)).mappings()]
                if rows and table.name not in ("alembic_version", "cookie_secret"):
                    writing.execute(sa.Table(table.name, sa.MetaData(), autoload_with=writing).insert(), rows)


@pytest.fixture(
    scope="module", params=[(each, kind) for each in RECORDINGS for kind in ("sqlite", "postgres")], ids=str
)
def old(request, tmp_path_factory):
    (name, kind), folder = request.param, tmp_path_factory.mktemp("released")
    (folder / "evalserve.db").write_bytes(lzma.decompress((RELEASED / f"{name}.sqlite.xz").read_bytes()))
    with ExitStack() as stack:
        url = sqlite_url(folder)
        if kind == "postgres":
            url = stack.enter_context(scratch_postgres(request.getfixturevalue("postgres_server")))
            copy_rows(sqlite_url(folder), url, revision=name[:4])
        api = stack.enter_context(in_process.serve(url, with_worker=True))
        api.runs = [ended(api, item["id"]) for item in api.get("/v1/runs").json()["items"]]
        downloads = RELEASED / f"{name}.downloads.json.xz"
        api.downloads = json.loads(lzma.decompress(downloads.read_bytes())) if downloads.exists() else {}
        api.counts = COUNTS[name]
        yield api


def values(part):
    """Every `value` and count in a result. Intervals may be corrected by a later release."""
    if isinstance(part, list):
        return [value for item in part for value in values(item)]
    if not isinstance(part, dict):
        return []
    own = [part[key] for key in ("value", "n", "tp", "bias2") if key in part]
    return own + [value for key in sorted(part) for value in values(part[key])]


def metrics(model):
    return {name: metric["value"] for name, metric in model["metrics"].items()}


def test_every_run_is_read(old):
    runs = [TypeAdapter(Run).validate_python(run) for run in old.runs]
    were_queued, had_finished = ["succeeded"] * old.counts.queued, ["succeeded"] * old.counts.finished
    assert [run.status for run in runs] == [*were_queued, "cancelled", "failed", *had_finished]
    assert {run.kind for run in runs} >= FIRST_KINDS
    assert len(old.get("/v1/runs", params={"tag": "team:risk"}).json()["items"]) == old.counts.finished


def test_queued_runs_end_as_their_twins_did(old):
    earlier = {run["name"]: without_times(run["result"]) for run in old.runs if "team" in run["tags"]}
    queued = [run for run in old.runs if "was" in run["tags"]]
    assert len(queued) == old.counts.twins
    for run in queued:
        then, now = earlier[run["name"]], run["result"]
        assert values(within(now, then)) == pytest.approx(values(then)), run["name"]


def within(now, then):
    """`now`, without the fields that were added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: within(now[key], then[key]) for key in then if key != "warnings"}
    return list(map(within, now, then)) if isinstance(then, list) and isinstance(now, list) else now


def test_every_run_has_its_page_and_plots(old):
    for run in old.runs:
        assert old.get(f"/runs/{run['id']}").status_code == 200
        if run["status"] == "succeeded":
            first = old.get(f"/v1/runs/{run['id']}/plots").json()["items"][0]["name"]
            assert old.get(f"/v1/runs/{run['id']}/plots/{first}").status_code == 200


def test_predictions_download_as_they_did(old):
    assert len(old.downloads) == old.counts.downloads
    for run_id, rows in old.downloads.items():
        now = old.get(f"/v1/runs/{run_id}/predictions").json()
        assert (now, list(now[0])) == (rows, list(rows[0]))


def test_stored_predictions_answer_new_questions(old):
    holders = [run for run in old.runs if run["result"] and "models" in run["result"]]
    assert len(holders) == old.counts.with_predictions
    for run in holders:
        asked = {name: run["request"].get(name) for name in ("threshold", "metrics") if run["kind"] == "evaluation"}
        result, again = run["result"], succeeded(old, "evaluations", {"runs": [run["id"]], **asked})["result"]
        for then, now in zip(result["models"], again["models"], strict=True):
            assert now["score_type"] == then["score_type"]
            if run["kind"] == "evaluation":
                assert metrics(now) == pytest.approx(metrics(then))
            elif then["confusion_matrix"]:
                assert now["confusion_matrix"]["counts"] == then["confusion_matrix"]["counts"]


@pytest.mark.parametrize("name", ["0001-all-queued", "0002"])
def test_a_conversion_that_is_stopped_at_each_write_ends_as_one_that_is_not(name, tmp_path, database_url, monkeypatch):
    def opened(folder):
        (folder := tmp_path / folder).mkdir()
        (folder / "evalserve.db").write_bytes(lzma.decompress((RELEASED / f"{name}.sqlite.xz").read_bytes()))
        return sqlite_url(folder)

    def contents(url, convert):
        with closing(Database(url)) as database:
            migrate(database)
            convert(database)
            with database.read() as connection:
                return [
                    sorted(connection.execute(sa.select(each))) for each in (run_chunks, dataset_chunks, unconverted)
                ]

    def with_failures(database):
        write, allowed = Parts.write, []

        def once(*arguments):
            write(*arguments)
            if not allowed:
                raise DatabaseUnavailable("Stopped.")
            allowed.pop()

        monkeypatch.setattr(Parts, "write", once)
        for stops in count():
            allowed[:] = [True] * bool(stops)
            with suppress(DatabaseUnavailable):
                convert_old_data(database)
                assert stops > 10
                return

    expected = contents(opened("whole"), convert_old_data)
    copy_rows(opened("stopped"), database_url, revision=name[:4])
    assert (contents(database_url, with_failures), expected[2]) == (expected, [])


def test_the_dataset_is_read(old):
    dataset = old.get("/v1/datasets").json()["items"][0]
    rows = old.get(f"/v1/datasets/{dataset['id']}/rows").json()
    assert (dataset["name"], len(rows), list(rows[0])) == ("risks.csv", 60, ["y", "a", "b", "site"])
