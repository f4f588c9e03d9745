"""Leases and their fences, on each database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from evalserve_db import queue, runs
from evalserve_db.chunks import run_parts
from evalserve_db.database import Database
from evalserve_db.queue import Lease
from tests.storage.rows import add_run

EXPIRED = -1


def claim(database, seconds=60, **wanted):
    with database.write() as connection:
        row = queue.claim(connection, seconds, queue.Wanted(**wanted))
    return row and Lease(row["id"], row["attempt"])


def column(database, run_id, name):
    with database.read() as connection:
        return runs.get(connection, "default", run_id)[name]


def assert_writes_nothing(database, lease):
    with database.write() as connection:
        before = runs.get(connection, "default", lease.run_id)
        assert not queue.renew(connection, lease, 60, 1)
        assert not queue.save_steps(connection, lease, {0: b"late"}, "v", 9)
        assert not queue.finish(connection, lease, {"status": "succeeded"}, {"result": b"late"})
        assert queue.resume_steps(connection, lease, "another") == set()
        queue.hand_back(connection, lease, 1)
        assert runs.get(connection, "default", lease.run_id) == before
        assert run_parts.read(connection, lease.run_id, "result") is None


def test_each_run_goes_to_one_of_many_workers(database, database_url):
    ids = [add_run(database) for _ in range(40)]

    def claim_all(_):
        with closing(Database(database_url)) as own:
            return list(iter(lambda: claim(own), None))

    with ThreadPoolExecutor(4) as pool:
        leases = [lease for share in pool.map(claim_all, range(4)) for lease in share]
    assert sorted(leases) == [(run_id, 1) for run_id in ids]


def test_a_claim_can_ask_for_runs_that_have_waited_and_skip_its_own(database):
    run_id = add_run(database)
    assert claim(database, waited=30) is None
    assert claim(database, skip=[run_id]) is None
    assert claim(database) == (run_id, 1)


def test_a_replaced_worker_writes_nothing_and_its_steps_are_kept(database):
    run_id = add_run(database)
    old = claim(database, EXPIRED)
    started_at = column(database, run_id, "started_at")
    with database.write() as connection:
        assert queue.save_steps(connection, old, {0: b"a", 1: b"b"}, "v", 2)
        assert queue.save_steps(connection, old, {1: b"b"}, "v", 2)
    assert claim(database, only_new=True) is None
    new = claim(database)
    assert_writes_nothing(database, old)
    with database.write() as connection:
        assert queue.resume_steps(connection, new, "v") == {0, 1}
        assert [queue.outcome(connection, run_id, step, "v") for step in range(3)] == [b"a", b"b", None]
    assert column(database, run_id, "started_at") == started_at


def test_steps_of_other_code_are_dropped_but_progress_does_not_go_back(database):
    run_id = add_run(database)
    lease = claim(database)
    with database.write() as connection:
        queue.save_steps(connection, lease, {0: b"a", 1: b"b"}, "old", 2)
        assert queue.resume_steps(connection, lease, "new") == set()
        queue.save_steps(connection, lease, {0: b"A"}, "new", 1)
    assert column(database, run_id, "fits_done") == 2


@pytest.mark.parametrize("end", [queue.cancel, runs.delete])
def test_a_cancelled_or_deleted_run_takes_no_write_and_keeps_no_data(database, end):
    run_id = add_run(database, {queue.INPUT: b"table"})
    lease = claim(database, EXPIRED)
    with database.write() as connection:
        assert end(connection, run_id)
        assert run_parts.read(connection, run_id, queue.INPUT) is None
    assert_writes_nothing(database, lease)
    assert claim(database) is None


def test_only_leases_that_run_out_without_progress_count_against_a_run(database):
    run_id = add_run(database)
    for _ in range(3):
        lease = claim(database, EXPIRED)
    with database.write() as connection:
        queue.hand_back(connection, lease, 1.5)
    lease = claim(database)
    assert (column(database, run_id, "lapses"), column(database, run_id, "seconds_worked")) == (2, 1.5)
    with database.write() as connection:
        queue.save_steps(connection, lease, {0: b"a"}, "v", 1)
    assert column(database, run_id, "lapses") == 0
