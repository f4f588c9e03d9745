"""Chains of valid requests: a run from arrays, a dataset, a join or other runs, and then what can be asked of it."""

import json
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import psutil
from pydantic import ValidationError

from evalserve_service.kinds import KINDS
from simulations.valid_requests import TASKS, Maker

MOST_SECONDS, MOST_GROWTH_MB = 20, 300
ODD_VALUES = [None, "", 0, -1, 1e308, 5e-324, True, [], {}, [[]], [None], "x" * 600, "\x00", "y", 10**30]
FEATURES = ("slices", "contrasts", "gates", "join", "runs", "weights", "groups", "bootstrap")


@dataclass
class Tally:
    statuses: Counter = field(default_factory=Counter)
    findings: dict[str, str] = field(default_factory=dict)  # each kind of fault, with its first case
    accepted_with: Counter = field(default_factory=Counter)  # runs, by their task, kind and fields
    refusals: Counter = field(default_factory=Counter)


class Caller:
    """Notes each 5xx, each run that fails by the service's fault, and each request that takes too long or too much."""

    def __init__(self, api, seed, tally):
        self.api, self.tally, self.server = api, tally, psutil.Process(api.process.pid)
        self.maker = Maker(seed, api.get("/v1/metrics").json()["items"])
        self.runs = defaultdict(list)

    def send(self, method, path, **options):
        before, start = self.server.memory_info().rss, time.monotonic()
        response = self.api.request(method, path, headers={"Prefer": "wait=60"}, **options)
        seconds, growth = time.monotonic() - start, (self.server.memory_info().rss - before) / 2**20
        self.tally.statuses[response.status_code] += 1
        error = response.status_code == 201 and response.json().get("error")
        faults = {
            f"{response.status_code} {response.headers['x-request-id']}": response.is_server_error,
            f"a run failed: {error and error['detail'][:80]}": error and error["status"] >= 500,
            f"over {MOST_SECONDS} s": seconds > MOST_SECONDS,
            f"over {MOST_GROWTH_MB} MB": growth > MOST_GROWTH_MB,
        }
        for fault in (name for name, is_found in faults.items() if is_found):
            self.tally.findings.setdefault(fault, json.dumps([method, path, options]))
        if response.status_code == 422 and path.startswith("/v1"):
            self.tally.refusals[response.json()["detail"][:40]] += 1
        return response

    def changed(self, request):
        """Now and then one value, at any depth, is replaced by an odd one."""
        if not self.maker.chance(0.1):
            return request
        holder = request = json.loads(json.dumps(request))
        while True:
            key = self.maker.pick(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (isinstance(holder[key], dict | list) and holder[key] and self.maker.chance(0.7)):
                holder[key] = self.maker.pick(ODD_VALUES)
                return request
            holder = holder[key]

    def stored(self, table, names):
        rows = "\n".join(
            json.dumps(dict(zip(names, row, strict=True))) for row in zip(*map(table.get, names), strict=True)
        )
        return self.send("POST", "/v1/datasets", files={"file": ("rows.jsonl", rows)}).json().get("id")

    def new_run(self, task):
        maker, (table, is_gappy) = self.maker, self.maker.table(task)
        how = maker.pick(["arrays"] * 4 + ["dataset", "join", "runs", "runs", "fit"])
        if maker.chance(0.03):
            ours, theirs = (
                {name: each[name] for name in ("x", "site", "g", "id")} for each in (table, maker.table(task)[0])
            )
            return "drifts", {"data": ours, "reference": {"data": theirs}} | maker.some(
                0.3, groups="g", categorical=["x"]
            )
        if how == "runs" and self.runs[task]:
            ids = list({maker.pick(self.runs[task][-9:]) for _ in range(maker.pick([1, 1, 1, 2]))})
            request = {"runs": ids, "combine": "stacked" if ids[1:] else None, "confidence": 0.95}
            request |= {"metrics": ["default"], **maker.questions(task, [], False)}
            return "evaluations", request
        if how == "fit" and task in ("binary", "multiclass", "regression"):
            route, request = maker.fit(task, table)
            return route, request | {"data": {name: table[name] for name in ("y", "x", "site", "w", "g")}}
        if how not in ("dataset", "join") or task in ("multilabel", "quantile"):
            return "evaluations", maker.evaluation(task, is_gappy, table.get)
        request = maker.evaluation(task, is_gappy or how == "join") | maker.some(0.2, where={"x": {"from": -1}})
        if how == "join":
            late = {name: table[name][2:] for name in ("id", "y")}
            request["join"] = {"dataset": self.stored(late, ["id", "y"]), "on": "id"} | maker.some(0.3, how="left")
        dataset = self.stored(table, [name for name in table if how != "join" or name != "y"])
        return f"datasets/{dataset}/evaluations", request

    def chain(self):
        maker = self.maker
        route, request = self.new_run(task := maker.pick(TASKS))
        response = self.send("POST", f"/v1/{route}", json=self.changed(request))
        if response.status_code != 201 or not (result := response.json()["result"]):
            return
        try:
            KINDS[response.json()["kind"]].run.model_validate_json(response.content)
        except ValidationError as error:
            place = "/".join(step for step in error.errors()[0]["loc"] if isinstance(step, str))
            self.tally.findings.setdefault(f"an answer breaks its schema at {place}", response.request.content.decode())
        self.tally.accepted_with.update([task, response.json()["kind"], *filter(request.get, FEATURES)])
        path = f"/v1/runs/{(run_id := response.json()['id'])}"
        self.runs[task] += [run_id] * ("models" in result)
        history = {"metric": maker.metric(task), "tag": f"task:{task}", "reference_until": "2026-01-20", "limit": 20}
        question = {"slice": "site", "contrast": maker.metric(task, True), "gate": maker.metric(task), "bound": 0.5}
        reads = [
            (f"{path}/predictions", {"format": maker.pick(["json", "csv", "parquet"])}),
            (f"{path}/report", {"format": "markdown"}),
            (f"/runs/{run_id}", {}),
            (
                f"/runs/{run_id}/questions",
                question if request.get("slices") else {"gate": question["gate"], "bound": 0.5},
            ),
            ("/v1/history", history | maker.some(0.3, format="vega-lite", slice="site:a")),
        ]
        for place, query in (maker.pick(reads) for _ in range(2)):
            self.send("GET", place, params=query)
        if maker.chance(0.3) and (plots := self.send("GET", f"{path}/plots").json().get("items")):
            form = maker.pick(["vega-lite"] * 19 + ["svg"])
            self.send("GET", f"{path}/plots/{maker.pick(plots)['name']}", params={"format": form})


def fuzz_valid(api, count, seed):
    caller = Caller(api, seed, tally := Tally())
    while tally.statuses.total() < count:
        caller.chain()
    return tally
