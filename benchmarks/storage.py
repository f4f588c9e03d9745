"""Listing runs, their history, claiming work and appending rows with 100,000 stored runs, as a ratio to 1,000.

The dataset that is appended to has 50 rows for each stored run, from one append for each hundred.

    python -m benchmarks.storage

It times SQLite and, if EVALSERVE_TEST_POSTGRES_URL names a server, Postgres. Exits 1 if a ratio is above 2.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

from evalserve_db import queue, runs, tables
from evalserve_db.chunks import run_parts
from evalserve_db.ids import new_id
from evalserve_db.migrate import migrate
from evalserve_db.queue import Wanted
from evalserve_service.evaluation.kind import EVALUATION
from evalserve_service.evaluation.requests import EvaluationRequest
from evalserve_service.runs.history import History
from evalserve_service.runs.history_schemas import HistoryQuery
from evalserve_service.runs.jobs.ledger import Ledger
from evalserve_service.runs.queries import RunQuery
from evalserve_service.runs.store.new_runs import Submission
from evalserve_service.runs.store.packing import SUMMARY
from evalserve_service.runs.uploads import InlineRows
from evalserve_service.service import Service
from evalserve_service.settings import Settings
from harness import servers
from harness.runs import SMALL

SIZES = (1_000, 100_000)
ROUNDS = 40
TARGET = 2
START = datetime(2024, 1, 1, tzinfo=UTC)
# The rare runs are the oldest, so a list that scanned for them would have to pass all the others.
RARE = 100
BATCH = InlineRows(json.dumps({"data": {"id": list(range(5000)), "score": [0.5] * 5000}}).encode())


def filled(stack, url, size):
    """A service whose database holds `size` copies of a real run's row, and then a queue."""
    service = Service(Settings(database_url=url))
    database = stack.enter_context(closing(service.database))
    migrate(database)
    real = service.projects["default"].submissions.submit(EVALUATION, EvaluationRequest(**SMALL), Submission())
    with database.read() as connection:
        template = dict(runs.get(connection, "default", real.id))
        summary = {SUMMARY: run_parts.read(connection, real.id, SUMMARY)}
    for first in range(0, size, 1000):
        rows, tags = [], []
        for i in range(first, first + 1000):
            moment, group = START + timedelta(seconds=i), "rare" if i < RARE else "common"
            rows.append(template | {"id": new_id(moment), "created_at": moment, "as_of": moment, "name": group})
            rows[-1] |= {"tags": {"of": group}}
            rows[-1] |= {"kind": "learning_curve", "status": "failed"} if i < RARE else {}
            tags.append({"run_id": rows[-1]["id"], "digest": runs.tag_digest(f"of:{group}"), "as_of": moment})
        with database.write() as connection:
            connection.execute(tables.runs.insert(), rows)
            connection.execute(tables.run_tags.insert(), tags)
            for row in rows:
                run_parts.write(connection, row["id"], summary)
    service.log = service.projects["default"].datasets.add(BATCH, "log").id
    for _ in range(size // 100):
        appending(service)
    with database.write() as connection:
        for _ in range(ROUNDS + 1):
            row = template | {"id": new_id(datetime.now(UTC)), "status": "queued"}
            runs.insert(connection, row, {})
            queue.enqueue(connection, row["id"])
        if not database.is_sqlite:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now
    database.checkpoint()
    return service


def listing(**wanted):
    def case(service):
        assert len(service.projects["default"].runs.page(RunQuery(**wanted))["items"]) == 50

    return case


def history(**wanted):
    def case(service):
        query = HistoryQuery(metric="roc_auc", limit=50, **wanted)
        assert len(History(service.projects["default"].summaries, query).page().items) == 50

    return case


def appending(service):
    service.projects["default"].datasets.append(service.log, BATCH)


def claiming(service):
    assert Ledger(service.database, service.signals, service.settings).claim(Wanted()) is not None


CASES = {
    "list": listing(),
    "list by kind": listing(kind="learning_curve"),
    "list by status": listing(status="failed"),
    "list by name": listing(name="rare"),
    "list by a rare tag": listing(tag=["of:rare"]),
    "list by a common tag": listing(tag=["of:common"]),
    "list by time": listing(created_before=START + timedelta(seconds=RARE)),
    "list from a cursor": listing(cursor=new_id(START + timedelta(seconds=RARE))),
    "history": history(),
    "history by name": history(name="rare"),
    "history by a rare tag": history(tag=["of:rare"]),
    "history by a common tag": history(tag=["of:common"]),
    "history with changes": history(reference_until=START + timedelta(seconds=20)),
    "append": appending,
    "count the queue": lambda service: service.queue_depth(None),
    "claim": claiming,
}


def seconds(case, service):
    began = time.perf_counter()
    case(service)
    return time.perf_counter() - began


def worst_ratio(title, stack, new_url):
    services = [filled(stack, new_url(), size) for size in SIZES]
    ratios = []
    for name, case in CASES.items():
        rounds = [[seconds(case, service) for service in services] for _ in range(ROUNDS + 1)]
        few, many = map(statistics.median, zip(*rounds[1:], strict=True))
        ratios.append(many / few)
        print(f"{title}, {name}: {many / few:.2f}x ({many * 1000:.2f} ms against {few * 1000:.2f} ms)", flush=True)
    return max(ratios)


def main():
    with ExitStack() as stack:
        urls = {"SQLite": lambda: servers.sqlite_url(stack.enter_context(tempfile.TemporaryDirectory()))}
        if servers.POSTGRES_URL:
            urls["Postgres"] = lambda: stack.enter_context(servers.scratch_postgres())
        return max(worst_ratio(title, stack, new_url) for title, new_url in urls.items()) > TARGET


if __name__ == "__main__":
    sys.exit(main())
