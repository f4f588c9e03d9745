"""Send mixed runs to two APIs and two workers on Postgres while killing them at random, then count the damage.

    python -m benchmarks.chaos [--runs 10000] [--kills 100]

It starts a Postgres of its own on loopback, which it also crashes twice. Two projects make runs, join datasets, append
to them and delete runs. Exits 1 if an accepted run or append is lost, doubled or stuck, if a deleted run is back, if a
project sees another's run, or if a result differs from the same request's on a quiet service.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from harness import servers
from harness.runs import QUICK, succeeded, without_times

CLIENTS = 32
SECONDS_TO_SETTLE = 180
PROJECTS = ("risk", "ads")
DELETED_EVERY, APPEND_EVERY = 7, 5


def key_of(project):
    return {"Authorization": f"Bearer {project}"}


class Project:
    """Its requests, the results that they give on a quiet service, and a dataset to append to."""

    def __init__(self, name, api):
        def stored(**columns):
            return api.post("/v1/datasets", json={"data": columns}).raise_for_status().json()["id"]

        api.headers.update(key_of(name))
        rng, ids = random.Random(name), list(range(200))
        self.name, self.log = name, stored(id=ids, score=[rng.random() for _ in ids], batch=[-1] * 200)
        join = {"dataset": stored(id=ids, label=[rng.randrange(2) for _ in ids]), "on": "id"}
        # The appended rows are read too, but left out.
        joined = {"join": join, "where": {"batch": [-1]}}
        fit = {"dataset": self.log, "target": "label", "features": ["score"], "models": [{"type": "lda"}]}
        self.requests = mixed_requests() + 2 * [
            (f"datasets/{self.log}/evaluations", joined | {"labels": "label", "scores": "score"}),
            ("cross-validations", joined | fit),
        ]
        self.quiet = [without_times(succeeded(api, *request)["result"]) for request in self.requests]


def mixed_requests():
    """Thirty requests: two in three are evaluations, and the others need a worker."""
    rng, one = random.Random(0), {"dataset": "wine", "target": "target", "cv": {"folds": 3}}
    forest = {"type": "random_forest", "params": {"n_estimators": 10}}
    requests = []
    for seed in range(2):
        for _ in range(10):
            scores = [rng.random() for _ in range(200)]
            requests.append(("evaluations", {"scores": scores, "labels": [int(rng.random() < s) for s in scores]}))
        synthetic = {"synthetic": {"coefficients": [0, 0, 0, 1]}, "model": {"type": "polynomial"}, "rounds": 10}
        fits = [
            ("cross-validations", QUICK),
            ("cross-validations", QUICK | {"models": [forest], "cv": {"folds": 10}}),
            ("validation-curves", one | {"model": {"type": "knn"}, "param": "n_neighbors", "values": [9, 3]}),
            ("learning-curves", one | {"model": {"type": "naive_bayes"}, "sizes": [0.5, 1]}),
            ("bias-variance", synthetic | {"param": "degree", "values": [1, 3]}),
        ]
        requests += [(route, request | {"seed": seed}) for route, request in fits]
    return requests


class Postgres:
    def __init__(self, stack):
        initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self.programs, self.port = Path(initdb).resolve().parent, servers.free_port()
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        self.url = f"postgresql://evalserve@127.0.0.1:{self.port}/postgres"
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--username=evalserve", "--auth=trust", "--encoding=UTF8", "--no-locale")
        self.start()
        stack.callback(self.crash)

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-c listen_addresses=127.0.0.1 -c port={self.port} -c unix_socket_directories={self.folder}"
        self._run("pg_ctl", "start", "--log=log", f"--options={options}")

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")


class Fleet:
    """Two APIs and two workers."""

    def __init__(self, stack, database_url):
        self.stack, self.database_url = stack, database_url
        self.folder = stack.enter_context(tempfile.TemporaryDirectory())
        ports = [servers.free_port(), servers.free_port()]
        self.apis = [stack.enter_context(servers.client_of(port)) for port in ports]
        self.commands = [("serve", "--no-worker", "--port", port) for port in ports] + [("worker",)] * 2
        self.processes = [self._start(command) for command in self.commands]
        self.kills = 0

    def _start(self, command):
        process = servers.evalserve(
            self.folder,
            *command,
            database_url=self.database_url,
            cores=1,
            lease_seconds=3,
            projects=json.dumps({name: {"keys": [name]} for name in PROJECTS}),
        )
        return self.stack.enter_context(process)

    def up(self):
        logs = [process.log.read_text() for process in self.processes]
        return [i for i, log in enumerate(logs) if "worker_started" in log or "evalserve is at" in log]

    def kill_and_restart(self, index):
        self.processes[index].signal_group()
        self.processes[index].wait()
        self.processes[index] = self._start(self.commands[index])
        self.kills += 1

    def logged(self, text):
        return sum(log.read_text().count(text) for log in Path(self.folder).glob("*.log"))


def insist(fleet, number, project, method, path, body=None):
    """Retry under one key, on either API, until there is an answer. Returns it and the tries."""
    rng, headers = random.Random(number), key_of(project.name) | {"Idempotency-Key": f"chaos-{number}"}
    for tries in range(1, 1000):
        with suppress(httpx.TransportError):
            answer = rng.choice(fleet.apis).request(method, f"/v1/{path}", json=body, headers=headers)
            if answer.status_code not in (429, 503):
                assert answer.is_success or (method, answer.status_code, tries > 1) == ("DELETE", 404, True), (
                    answer.text
                )
                return answer, tries
        time.sleep(0.2)
    raise TimeoutError(f"request {number} was never accepted")


def send(fleet, number, project, choice):
    """Returns the run's id and the tries."""
    if number % APPEND_EVERY == 0:
        rows = {"id": [1000 + 2 * number, 1001 + 2 * number], "score": [0.5, 0.5], "batch": [number] * 2}
        insist(fleet, number, project, "POST", f"datasets/{project.log}/rows", {"data": rows})
    route, request = project.requests[choice]
    answer, tries = insist(fleet, number, project, "POST", route, request | {"name": str(number)})
    if number % DELETED_EVERY == 0:
        insist(fleet, number, project, "DELETE", f"runs/{answer.json()['id']}")
    return answer.json()["id"], tries


def send_amid_kills(fleet, postgres, plan, kills):
    """A kill strikes in the middle of each share of the runs."""
    rng, sent, share = random.Random(1), [], -(-len(plan) // kills)
    with ThreadPoolExecutor(CLIENTS) as clients:
        for kill in range(kills):
            up = servers.eventually(lambda: len(up := fleet.up()) >= 3 and up, 120)
            numbers = range(len(plan))[kill * share : (kill + 1) * share]
            batch = [clients.submit(send, fleet, number, *plan[number]) for number in numbers]
            if batch:
                rng.choice(batch[: len(batch) // 2 + 1]).result()
            fleet.kill_and_restart(rng.choice(up))
            if kill in (kills // 3, 2 * kills // 3):
                postgres.crash()
                postgres.start()
            sent += [future.result() for future in batch]
    return sent


def all_runs(api):
    page = {"items": [], "next": None}
    while True:
        page = api.get("/v1/runs", params={"limit": 1000} | ({"cursor": page["next"]} if page["next"] else {})).json()
        yield from page["items"]
        if not page["next"]:
            return


def is_idle(api):
    return not any(api.get("/v1/runs", params={"status": s, "limit": 1}).json()["items"] for s in ("queued", "running"))


def damage_to(project, api, own):
    """`own` has the number, the choice and the id of each of its runs."""
    api.headers.update(key_of(project.name))
    deadline = time.monotonic() + SECONDS_TO_SETTLE
    while not is_idle(api) and time.monotonic() < deadline:
        time.sleep(1)
    damage = Counter(dict.fromkeys(["lost", "stuck", "failed", "different", "not deleted"], 0))
    names = Counter(run["name"] for run in all_runs(api) if run["name"])
    damage["doubled"] = names.total() - len(names)
    damage["of another project"] = len(names.keys() - {str(number) for number, _, _ in own})
    for number, choice, run_id in own:
        answer = api.get(f"/v1/runs/{run_id}")
        if number % DELETED_EVERY == 0:
            damage["not deleted"] += answer.status_code != 404
        elif answer.status_code != 200:
            damage["lost"] += 1
        elif (run := answer.json())["status"] != "succeeded":
            damage["failed" if run["finished_at"] else "stuck"] += 1
        else:
            damage["different"] += without_times(run["result"]) != project.quiet[choice]
    batches = Counter(row["batch"] for row in api.get(f"/v1/datasets/{project.log}/rows").json())
    expected = Counter({-1: 200} | {number: 2 for number, _, _ in own if number % APPEND_EVERY == 0})
    damage["rows lost or doubled"] = (batches - expected).total() + (expected - batches).total()
    return damage


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100)
    options, began, rng = parser.parse_args(), time.monotonic(), random.Random(2)
    with ExitStack() as stack:
        postgres = Postgres(stack)
        fleet = Fleet(stack, postgres.url)
        api = fleet.apis[0]
        servers.eventually(lambda: len(fleet.up()) == 4, 180)
        projects = [Project(name, api) for name in PROJECTS]
        plan = [(rng.choice(projects), rng.randrange(len(projects[0].requests))) for _ in range(options.runs)]
        sent = send_amid_kills(fleet, postgres, plan, options.kills)
        servers.eventually(lambda: servers.is_ready(api), 120)
        damage = Counter()
        for project in projects:
            own = [(number, choice, sent[number][0]) for number, (whose, choice) in enumerate(plan) if whose is project]
            damage.update(damage_to(project, api, own))
        damage["faults logged"] = fleet.logged('_fault"')
        retried, resumed = sum(tries > 1 for _, tries in sent), fleet.logged("run_resumed")
    print(f"{len(sent)} runs from {CLIENTS} clients, {fleet.kills} kills, {time.monotonic() - began:.0f} s")
    print(f"{retried} requests were retried; {resumed} times a run was taken over")
    print(", ".join(f"{name}: {count}" for name, count in damage.items()))
    return any(damage.values())


if __name__ == "__main__":
    sys.exit(main())
