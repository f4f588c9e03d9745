"""Send mixed runs to two APIs and two workers on Postgres while killing them at random, then count the damage.

    python -m benchmarks.chaos [--runs 10000] [--kills 100]

It starts a Postgres of its own on loopback, which it also crashes twice. Exits 1 if an accepted run is lost,
doubled or stuck, or if its result differs from the same request's on a quiet service.
"""

import argparse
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

from tests import servers
from tests.runs import QUICK, succeeded, without_times

CLIENTS = 32
SECONDS_TO_SETTLE = 180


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
        process = servers.evalserve(self.folder, *command, database_url=self.database_url, cores=1, lease_seconds=3)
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


def send(fleet, number, route, request):
    """Retry under one key, on either API, until the run is accepted. Returns its id and the tries."""
    rng, headers = random.Random(number), {"Idempotency-Key": f"chaos-{number}"}
    for tries in range(1, 1000):
        with suppress(httpx.TransportError):
            answer = rng.choice(fleet.apis).post(f"/v1/{route}", json=request | {"name": str(number)}, headers=headers)
            if answer.status_code in (201, 202):
                return answer.json()["id"], tries
            assert answer.status_code in (429, 503), answer.text
        time.sleep(0.2)
    raise TimeoutError(f"request {number} was never accepted")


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100)
    options, began = parser.parse_args(), time.monotonic()
    requests = mixed_requests()
    choices = random.Random(2).choices(range(len(requests)), k=options.runs)
    with ExitStack() as stack:
        postgres = Postgres(stack)
        fleet = Fleet(stack, postgres.url)
        api = fleet.apis[0]
        servers.eventually(lambda: len(fleet.up()) == 4, 180)
        quiet = [without_times(succeeded(api, *request)["result"]) for request in requests]
        sent = send_amid_kills(fleet, postgres, [requests[choice] for choice in choices], options.kills)
        servers.eventually(lambda: servers.is_ready(api), 120)
        deadline = time.monotonic() + SECONDS_TO_SETTLE
        while not is_idle(api) and time.monotonic() < deadline:
            time.sleep(1)

        damage = Counter(lost=0, stuck=0, failed=0, different=0)
        damage["doubled"] = sum(n - 1 for name, n in Counter(run["name"] for run in all_runs(api)).items() if name)
        for (run_id, _), choice in zip(sent, choices, strict=True):
            answer = api.get(f"/v1/runs/{run_id}")
            if answer.status_code != 200:
                damage["lost"] += 1
            elif (run := answer.json())["status"] != "succeeded":
                damage["failed" if run["finished_at"] else "stuck"] += 1
            else:
                damage["different"] += without_times(run["result"]) != quiet[choice]
        damage["faults logged"] = fleet.logged('_fault"')
        retried, resumed = sum(tries > 1 for _, tries in sent), fleet.logged("run_resumed")
    print(f"{len(sent)} runs from {CLIENTS} clients, {fleet.kills} kills, {time.monotonic() - began:.0f} s")
    print(f"{retried} requests were retried; {resumed} times a run was taken over")
    print(", ".join(f"{name}: {count}" for name, count in damage.items()))
    return any(damage.values())


if __name__ == "__main__":
    sys.exit(main())
