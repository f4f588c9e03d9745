"""The logs of Inspect, a tool that runs language models on questions: a row for each sample and epoch."""

import io
import sys
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from evalserve_service.schemas.datasets import ReadAs
from evalserve_service.schemas.errors import InvalidRequest, quoted
from evalserve_service.schemas.limits import Limits
from evalserve_service.tables.found import Found, check_shape, check_unpacked, refusing_damage
from evalserve_service.tables.records import table_of_records

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # which reads the entries that Inspect packs with Zstandard

_VERSION = 2
_NAME, _FIX = "Inspect log", "Copy it again once the evaluation has ended."


def is_eval_log(content: bytes) -> bool:
    """By the name of the zip's first entry, which a file that is cut short still has."""
    return (
        content.startswith(b"PK\x03\x04")
        and content[30:].startswith((b"_journal/", b"header.json", b"samples/"))
        and b".json" in content[30:330]
    )


def is_json_log(text: str) -> bool:
    opening = "".join(text[:300].split())
    return opening.startswith('{"version":') and '"status":' in opening and '"eval":{' in opening


def read_eval_log(content: bytes, limits: Limits) -> Found:
    with refusing_damage(_NAME, _FIX), zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), limits)
        names = dict.fromkeys(archive.namelist())  # a sample that was run again is there twice
        header = from_json(archive.read("header.json" if "header.json" in names else "_journal/start.json"))
        return _found(header, (from_json(archive.read(name)) for name in names if name.startswith("samples/")), limits)


def read_json_log(text: str, limits: Limits) -> Found:
    with refusing_damage(_NAME, _FIX):
        return _found(log := from_json(text), log.get("samples") or (), limits)


def _row(sample: dict[str, Any]) -> dict[str, Any]:
    scores = {} if sample.get("error") else sample.get("scores") or {}
    values = {scorer: score["value"] for scorer, score in scores.items()}
    values = {scorer: None if value != value else value for scorer, value in values.items()}  # NaN is no grade
    return {"id": sample["id"], "epoch": sample["epoch"], **values, "metadata": sample.get("metadata") or {}}


def _found(header: dict[str, Any], samples: Iterable[dict[str, Any]], limits: Limits) -> Found:
    """A sample that was planned and never run gets a row with gaps, so that it counts against a gate."""
    if header["version"] != _VERSION:
        detail = f"The {_NAME} has the version {quoted(header['version'])}, and only {_VERSION} can be read."
        raise InvalidRequest(f"{detail} Export its samples as CSV, with samples_df.", "/file")
    rows = {(row["id"], row["epoch"]): row for row in map(_row, samples)}
    if not rows:
        raise InvalidRequest(f"The {_NAME} holds no samples. Run the evaluation with its samples logged.", "/file")
    ids, epochs = header["eval"]["dataset"].get("sample_ids"), header["eval"]["config"].get("epochs") or 1
    if not ids and header.get("status") != "success":
        raise InvalidRequest(
            f"The {_NAME} comes from an evaluation that did not finish. Run the evaluation to its end.", "/file"
        )
    check_shape(len(ids or ()) * epochs, 2, limits)
    planned = {(each, epoch): {"id": each, "epoch": epoch} for each in ids or () for epoch in range(1, epochs + 1)}
    cells = table_of_records(list((planned | rows).values()), limits)
    return Found(cells.columns, cells, ReadAs(format="inspect"), is_typed=True)
