"""Generated requests and damaged files against a server that this script starts on loopback.

    python -m simulations.fuzz [--valid 80000] [--requests 20000] [--files 3000] [--seed 0]

It reports each 5xx, each answer outside the OpenAPI schema, each run that fails by the service's own fault, and each
valid request that takes too long or too much memory, and then exits with status 1.
"""

import argparse
import gzip
import io
import json
import random
import re
import sys
import tempfile
import time
import zipfile
from datetime import date
from decimal import Decimal

import httpx
import hypothesis
import polars as pl
import requests
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi import checks as conformance

from harness import servers
from harness.runs import examples_of
from harness.sample_files import ARFF, TABLE, old_workbook, workbook, written, zipped
from simulations.fuzz_valid import Tally, fuzz_valid

CHECKS = [
    not_a_server_error,
    conformance.status_code_conformance,
    conformance.content_type_conformance,
    conformance.response_headers_conformance,
    conformance.response_schema_conformance,
]
# Low, so that a generated request cannot ask for hours of work.
SETTINGS = {"max_body_mb": 16, "max_fits": 1_000, "max_resamples": 200, "cores": 1}
COLUMNS = {"labels": "outcome", "scores": "risk", "positive_label": "sain"}
BY_CLASS = {"scores": None, "class_scores": "pair", "classes": ["défaut", "sain"]}
CELLS = [
    b"",
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"NA",
    b"1e999",
    b"-0",
    b"9" * 30,
    b"[]",
    b"{}",
    b"1/2/24",
]


def fuzz_requests(api, count, seed):
    """Most generated requests are refused at the door, so each is also grafted onto real ids and a sound body."""
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    operations = [found.ok() for found in schema.get_all_operations()]
    varied = [each for each in operations if each.body or each.query or each.path_parameters]
    shares = {each.label: 0 if each not in varied else 4 if each.body else 1 for each in operations}
    tally, rng, known = Tally(), random.Random(seed), _make_known(api)

    def send_thrice(case):
        generated = case.body
        send(case)
        for _ in range(2):
            _graft(case, generated, known, rng)
            send(case)

    def send(case):
        case.headers["Prefer"] = "wait=1" if case.method == "POST" else "wait=0"
        response = case.call(str(api.base_url), session=session, timeout=120, allow_redirects=False)
        tally.statuses[response.status_code] += 1
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            for failure in group.exceptions:
                about = f"{case.path_parameters} {case.query} {case.body!r:.1500}\n{failure.message:.600}"
                tally.findings.setdefault(f"{case.operation.label}: {failure.title}", about)
        if response.status_code == 202:
            api.post(f"/v1/runs/{response.json()['id']}/cancel")

    with requests.Session() as session:
        session.trust_env = False
        while (left := count - tally.statuses.total()) > 0:
            for operation in operations:
                modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
                examples = 1 + left * shares[operation.label] // (3 * sum(shares.values()))
                _run_examples(
                    hypothesis.strategies.one_of(modes if operation in varied else modes[:1]),
                    examples,
                    rng,
                    send_thrice,
                )
    _note_own_faults(api, tally)
    return tally


def _run_examples(strategy, count, rng, send):
    @hypothesis.seed(rng.getrandbits(32))
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def run(case):
        send(case)

    run()


def _make_known(api):
    """Things that exist, and a body that succeeds for each route."""
    paths = api.get("/openapi.json").json()["paths"]
    contents = {
        path: item["post"].get("requestBody", {}).get("content", {}) for path, item in paths.items() if "post" in item
    }
    bodies = {
        path: examples_of(content["application/json"])[0]
        for path, content in contents.items()
        if "application/json" in content
    }
    bodies["/v1/datasets/{dataset_id}/evaluations"] = COLUMNS
    bodies["/v1/cross-validations"] = {"dataset": "iris", "target": "target", "models": [{"type": "lda"}]}
    bodies = {path: body for path, body in bodies.items() if body}
    dataset = api.post("/v1/datasets", files={"file": ("table.csv", TABLE.write_csv())}).json()["id"]
    making = {path: body for path, body in bodies.items() if "data" not in body or "target" in body}
    runs = [api.post(path.format(dataset_id=dataset), json=body, headers=servers.WAIT) for path, body in making.items()]
    run_ids = [run.raise_for_status().json()["id"] for run in runs]
    plots = sorted({plot["name"] for run in run_ids for plot in api.get(f"/v1/runs/{run}/plots").json()["items"]})
    file = {"file": TABLE.write_csv().encode()}
    forms = dict.fromkeys(["/v1/datasets", "/v1/datasets/{dataset_id}/rows"], file)
    forms["/v1/evaluations/file"] = file | {"request": json.dumps(COLUMNS)}
    ids = {"dataset_id": [dataset, dataset, "iris"], "run_id": run_ids, "name": plots}
    return {"bodies": bodies, "forms": forms, **ids}


def _graft(case, generated, known, rng):
    if case.method != "DELETE":
        case.path_parameters = {name: rng.choice(known[name]) for name in case.path_parameters}
    sound = known["bodies" if case.media_type == "application/json" else "forms"].get(case.path)
    if isinstance(generated, dict) and sound:
        case.body = sound | dict(rng.sample(list(generated.items()), min(len(generated), rng.randint(1, 3))))


def _note_own_faults(api, tally):
    for run in api.get("/v1/runs", params={"status": "failed", "limit": 1000}).json()["items"]:
        if run["error"]["status"] >= 500:
            tally.findings.setdefault(f"A {run['kind']} failed: {run['error']['detail']}", str(run["request"]))


def sample_files():
    table = TABLE.with_columns(day=date(2024, 1, 31), flag=pl.col("age") > 40)
    typed = table.with_columns(
        pl.col("site").cast(pl.Categorical),
        cost=Decimal("1.50"),
        pair=pl.concat_list("risk", "age"),
        inner=pl.struct("risk"),
    )
    return {
        "csv": table.write_csv().encode(),
        "tsv": table.write_csv(separator="\t", decimal_comma=True, quote_style="always").encode("utf-16"),
        "csv.gz": gzip.compress(table.write_csv().encode(), mtime=0),
        "json": typed.write_json().encode(),
        "jsonl": typed.write_ndjson().encode(),
        "parquet": written(typed.write_parquet, compression="uncompressed"),
        "zstd.parquet": written(typed.write_parquet),
        "arrow": written(typed.write_ipc),
        "lz4.arrows": written(typed.write_ipc_stream, compression="lz4"),
        "xlsx": workbook(data=[table.columns, *table.rows()]),
        "xls": old_workbook([TABLE.columns, *TABLE.rows()]),
        "zip": zipped({"table.csv": table.write_csv()}),
        "arff": ARFF.encode(),
        "libsvm": "".join(f"{age % 2} qid:1 1:{risk} 3:{age}\n" for _, risk, age, _ in TABLE.rows()).encode(),
        "txt": TABLE.write_csv().replace(",", "   ").encode(),
        "lists.csv": TABLE.with_columns(pair=pl.format("[{}, {}]", 1 - pl.col("risk"), "risk")).write_csv().encode(),
    }


def mutated(content, rng):
    """Inside a zip or a gzip file mostly, or its checksum would stop every change at the door."""
    if content.startswith(b"\x1f\x8b") and rng.random() < 0.5:
        return gzip.compress(mutated(gzip.decompress(content), rng), mtime=0)
    if content.startswith(b"PK") and rng.random() < 0.8:
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            chosen = rng.choice([name for name in old.namelist() if re.search(r"^xl/(?!theme)|csv$", name)])
            for part in old.infolist():
                new.writestr(part, mutated(old.read(part), rng) if part.filename == chosen else old.read(part))
        return file.getvalue()
    changed = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at, length = rng.randrange(len(changed) + 1), rng.choice([1, 4, 30])
        match rng.randrange(8):
            case 0:
                del changed[at : at + rng.choice([length, len(changed)])]
            case 1:
                changed[at:at] = changed[at : at + length]
            case 2 | 3:
                changed[at : at + 1] = rng.choice(CELLS)
            case 4:
                changed[at : at + length] = rng.choice([b"\xff", b"\0", b"9"]) * length
            case _:
                changed[at : at + 1] = rng.randbytes(1)
    return bytes(changed)


def fuzz_files(api, count, seed):
    """A file that is accepted is also downloaded, profiled and evaluated."""
    tally, rng, samples = Tally(), random.Random(seed), list(sample_files().items())
    for number in range(count):
        suffix, content = samples[number % len(samples)]
        try:
            answers = [upload := api.post("/v1/datasets", files={"file": (f"f.{suffix}", mutated(content, rng))})]
            if upload.status_code == 201:
                path = upload.headers["location"]
                answers += [
                    api.get(f"{path}/rows", params={"format": rng.choice(["json", "csv", "parquet"])}),
                    api.get(f"{path}/profile", params={"target": rng.choice(TABLE.columns)}),
                    api.post(f"{path}/evaluations", json=COLUMNS | {"slices": {"by": rng.choice(["day", "site"])}}),
                    api.post(f"{path}/evaluations", json=COLUMNS | BY_CLASS),
                    api.delete(path),
                ]
        except httpx.TransportError as error:
            tally.findings[f"{suffix} file {number}: no answer"] = repr(error)
            break
        tally.statuses[upload.status_code] += 1
        for answer in answers:
            if answer.is_server_error:
                route = answer.url.path.rpartition("/")[2]
                tally.findings.setdefault(f"{suffix}: {answer.status_code} from {route}", f"file {number}")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--valid", type=int, default=80_000)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--files", type=int, default=3_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    found = False
    with tempfile.TemporaryDirectory() as folder, servers.serve(folder, **SETTINGS) as api:
        for what, fuzz in {"valid": fuzz_valid, "requests": fuzz_requests, "files": fuzz_files}.items():
            start = time.monotonic()
            tally = fuzz(api, getattr(arguments, what), arguments.seed)
            seconds, statuses = time.monotonic() - start, dict(sorted(tally.statuses.items()))
            print(f"{tally.statuses.total():,} {what} in {seconds:.0f} s, {len(tally.findings)} findings: {statuses}")
            print(*filter(None, (dict(tally.accepted_with), tally.refusals.most_common(12))), sep="\n", flush=True)
            for kind, case in tally.findings.items():
                print(f"\n{kind}\n{case}")
            found |= bool(tally.findings)
        if found:
            print(*(line for line in api.process.log.read_text().splitlines() if '_fault"' in line), sep="\n")
    sys.exit(found)


if __name__ == "__main__":
    main()
