"""The `evalserve-client` command."""

import argparse
import json
import sys
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from evalserve_client._junit import Case, gate_cases, junit
from evalserve_client._text import Json, estimate, printable, report, rounded, table
from evalserve_client.client import Client
from evalserve_client.errors import EvalserveError
from evalserve_client.run import Run

_EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 2, "error": 3}
_OUTCOMES = {"better": "pass", "none": "pass", None: "inconclusive"} | dict.fromkeys(
    ("worse", "higher", "lower"), "fail"
)
_DAY, _FIRST_TIME = timedelta(days=1), datetime.min.replace(tzinfo=UTC)
_FILTERS = ("name", "kind", "q", "as_of_after", "as_of_before", "created_after", "created_before")
_FIELDS = (
    *("labels", "scores", "predictions", "proxy_labels", "proxy_scores", "task", "queries", "row_ids", "target"),
    *("positive_label", "name", "as_of", "groups", "reference", "tolerance"),
    *("weights", "on_missing", "metrics", "metric", "margin"),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse would exit with 2, which here means inconclusive."""
        self.exit(_EXIT_STATUS["error"], f"{self.format_usage()}{self.prog}: {message}\n")


def _pair(text: str) -> tuple[str, str]:
    if ":" not in text:
        raise argparse.ArgumentTypeError("write a tag as key:value")
    key, _, value = text.partition(":")
    return key, value


def _object(text: str) -> Json:
    try:
        given = json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text)
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"it is not valid JSON: {error}") from None
    if not isinstance(given, dict):
        raise argparse.ArgumentTypeError("it must be a JSON object")
    return given


def _report(text: str) -> Path:
    if Path(text).suffix.lower() not in (".html", ".md"):
        raise argparse.ArgumentTypeError("it must end in .html or .md")
    return Path(text)


def _parser() -> _Parser:
    statuses = "Exit status: 0 pass, or no gates; 1 fail; 2 inconclusive; 3 any error."
    parser = _Parser(
        prog="evalserve-client", description=f"The key is EVALSERVE_API_KEY. {statuses}", allow_abbrev=False
    )
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")

    def command(name: str, summary: str, *flags: str) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary, epilog=statuses, allow_abbrev=False)
        for flag in flags:
            own.add_argument(f"--{flag.replace('_', '-')}")
        own.add_argument("--tag", type=_pair, action="append", default=[], metavar="KEY:VALUE", help="may be repeated")
        own.add_argument("--url", help="by default EVALSERVE_URL, or http://127.0.0.1:8000")
        own.add_argument("--json", action="store_true", help="print the service's JSON in place of a table")
        if name != "runs":
            own.add_argument("--junit", type=Path, metavar="OUT.xml", help="write the verdicts as JUnit XML")
        return own

    of_a_run = ("positive_label", "name", "as_of")
    columns = ("labels", "scores", "predictions", "proxy_labels", "proxy_scores", "queries", "row_ids", "weights")
    of_predictions = (*columns, "groups", "task", "on_missing", *of_a_run)
    evaluate = command("evaluate", "Evaluate the predictions in a file's columns", *of_predictions)
    compare = command(
        "compare", "Evaluate two models' files with the same options, and compare them", "metric", *of_predictions
    )
    compare.add_argument(
        "files", nargs=2, type=Path, metavar="FILE", help="the old model's file, and then the new model's file"
    )
    compare.add_argument("--margin", type=float, help="add a gate that the new model is at most this much worse")
    for own in (evaluate, compare):
        own.add_argument("--metrics", nargs="+", metavar="METRIC", help="such as ndcg@10")
        own.add_argument("--join", type=Path, metavar="FILE", help="a file with more columns, such as the labels")
        own.add_argument("--on", nargs="+", metavar="COLUMN", help="the key column for --join")
    validate = command("cross-validate", "Train and test models on a file", "target", *of_a_run)
    validate.add_argument("--model", action="append", metavar="TYPE", help="may be repeated")
    drift = command("drift", "Find the columns of a file that have drifted from a reference", "name", "as_of", "groups")
    drift.add_argument(
        "--reference", type=Path, metavar="FILE", help="the reference file; or give reference in --request"
    )
    drift.add_argument("--tolerance", type=float, help="the largest distance that passes; 0.1 by default")
    for own in (evaluate, compare, validate):
        own.add_argument("--find-slices", nargs="+", metavar="COLUMN", help="look for weak slices by these columns")
    for own in (evaluate, validate, drift):
        own.add_argument("file", nargs="?", type=Path, metavar="FILE")
        own.add_argument("--dataset", help="a stored dataset's id, in place of FILE")
    for own in (evaluate, compare, validate, drift):
        own.add_argument(
            "--request", type=_object, default={}, metavar="JSON|@FILE", help="more request fields, such as gates"
        )
        own.add_argument("--read-options", type=_object, metavar="JSON|@FILE", help="how to read FILE")
        own.add_argument(
            "--report", type=_report, action="append", default=[], metavar="OUT.html|OUT.md", help="may be repeated"
        )
    history = command(
        "history",
        "Track a metric across runs; fail if the latest run is worse",
        *("model", "slice", "reference_until", *_FILTERS),
    )
    history.add_argument("--metric", required=True)
    history.add_argument("--plot", type=Path, metavar="OUT.svg|OUT.png")
    command("runs", "List runs, newest first", "status", *_FILTERS).add_argument("--limit", type=int, default=20)
    return parser


def _given(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def _run(client: Client, options: argparse.Namespace) -> Run:
    fields = options.request | _given(options, *_FIELDS, "dataset", "read_options")
    fields |= {"tags": {**(fields.get("tags") or {}), **dict(options.tag)}} | (
        {"data": options.file} if getattr(options, "file", None) else {}
    )
    fields |= {"find_slices": {"columns": columns}} if (columns := getattr(options, "find_slices", None)) else {}
    if getattr(options, "join", None):
        fields["join"] = {**fields.get("join", {}), "dataset": options.join, **_given(options, "on")}
    if options.command == "compare":
        return client.compare(*options.files, **fields)
    if options.command == "drift":
        return client.drift(**fields)
    if options.command == "evaluate":
        return client.evaluate(**fields)
    if not (models := [*(fields.pop("models", None) or ()), *(options.model or ())]):
        raise ValueError("Name a model with --model, or give models in --request.")
    return client.cross_validate(models, **fields)


def _judge(client: Client, options: argparse.Namespace) -> list[Case]:
    run = _run(client, options)
    print(json.dumps(dict(run)) if options.json else report(run))
    for path in options.report:
        client.save_report(run, path)
    return gate_cases(run)


def _history(client: Client, options: argparse.Namespace) -> list[Case]:
    filters = {"tags": dict(options.tag), **_given(options, "model", "slice", "reference_until", *_FILTERS)}
    points = list(client.history(options.metric, **filters))
    rows = (
        [each["as_of"], each["model"], each["n"], estimate(each["value"], each["ci"]), each["change"]]
        for each in points[-30:]
    )
    print(json.dumps(points) if options.json else table(["as of", "model", "rows", options.metric, "change"], rows))
    if options.plot:
        client.save_history_plot(options.metric, options.plot, **filters)
    if options.reference_until is None:
        return []
    # Nothing to judge must not pass for no change.
    cases: list[Case] = [] if points else [("history", options.metric, "inconclusive", "No run matches.")]
    # Each model may have a run of its own in the last 24 hours.
    for point in {each["model"]: each for each in points if _time(points[-1]) - _time(each) < _DAY}.values():
        cases.append((point["model"], f"{options.metric} is no worse", _OUTCOMES[point["change"]], _change(point)))
    if points and (later := _later_run(client, options, points[-1])):
        lack = f"The run of {later['as_of']} lacks this metric or slice."
        cases.append(("history", options.metric, "inconclusive", lack))
    for group, _, _, why in () if options.json else cases:
        print(printable(why if group == "history" else f"Latest of {group}: {why}"))
    return cases


def _time(item: Json | Run) -> datetime:
    return datetime.fromisoformat(item["as_of"])


def _later_run(client: Client, options: argparse.Namespace, point: Json) -> Run | None:
    """One that the filters pick, but that comes after the history's last point."""
    since = max(_time(point), _FIRST_TIME + _DAY) - _DAY
    filters: Json = _given(options, *_FILTERS) | {"status": "succeeded", "as_of_after": since.isoformat()}
    is_newer = True  # the list begins with the run that was made last
    for run in client.runs(tags=dict(options.tag), **filters):
        is_newer &= run.id != point["run_id"]
        models = [model["name"] for model in run["headline"]["models"] if options.model in (None, model["name"])]
        if models and (_time(run) > _time(point) or (_time(run) == _time(point) and is_newer)):
            return run
    return None


def _change(point: Json) -> str:
    """With the band, as a wide one can hide a change."""
    if point["change"] is None:
        return point["reason"] or "The latest run is not after --reference-until."
    change = "no change shown" if point["change"] == "none" else point["change"]
    return f"{change}. A usual run lies between {' and '.join(map(rounded, point['expected']))}."


def _runs(client: Client, options: argparse.Namespace) -> list[Case]:
    runs = list(islice(client.runs(tags=dict(options.tag), **_given(options, "status", *_FILTERS)), options.limit))
    rows = (
        [run.id, run["as_of"], run["kind"], run.status, (run["headline"] or {}).get("verdict"), run["name"]]
        for run in runs
    )
    print(
        json.dumps(list(map(dict, runs)))
        if options.json
        else table(["id", "as of", "kind", "status", "verdict", "name"], rows)
    )
    return []


def _cases(options: argparse.Namespace) -> list[Case]:
    try:
        with Client(options.url) as client:
            return {"history": _history, "runs": _runs}.get(options.command, _judge)(client, options)
    except (Exception, KeyboardInterrupt) as error:  # Python would exit with 1, which here means that a gate failed
        if not isinstance(error, EvalserveError | OSError | ValueError | KeyboardInterrupt):
            traceback.print_exc()
        print("evalserve-client:", *map(printable, str(error).splitlines() or ["stopped"]), file=sys.stderr)
        return [("evalserve", options.command, "error", str(error))]


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    cases = _cases(options)
    if path := getattr(options, "junit", None):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(junit(cases))
        except OSError as error:
            print(f"evalserve-client: {error}", file=sys.stderr)
            return _EXIT_STATUS["error"]
    outcomes = {outcome for _, _, outcome, _ in cases}
    return _EXIT_STATUS[next((each for each in ("error", "fail", "inconclusive") if each in outcomes), "pass")]
