"""What keeps the service easy to grow, beyond the import rules in pyproject.toml."""

import ast
import doctest
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import evalserve
from evalserve_service.kinds import KINDS
from evalserve_service.statistics import estimates, scope
from evalserve_service.tables.table import Table
from evalserve_service.tasks.catalogue import TASKS
from harness import engine

ROOT = Path(__file__).parents[1]
SOURCES = [path for room in ("api", "service") for path in (ROOT / room).rglob("*.py")]


def files_that_spell(names):
    def spells(path):
        return any(
            isinstance(node, ast.Constant) and node.value in names for node in ast.walk(ast.parse(path.read_text()))
        )

    return {f"{path.parent.name}/{path.name}" for path in SOURCES if spells(path)}


def test_a_task_is_named_in_its_own_folder_and_one_list_alone():
    others = {"store/conversion.py", "pages/examples.py", "tasks/scores.py"}  # the last has words for ranks
    others |= {"schemas/models.py", "models/preprocessing.py"}  # another kind of quantile
    others |= {"models/boosters.py"}  # LightGBM's objectives
    others |= {"routes/plots.py", "evalserve_api/bodies.py", "evalserve_api/answers.py"}  # OpenAPI's format "binary"
    outside = {path for path in files_that_spell(list(TASKS)) - others if path.split("/")[0] not in TASKS}
    assert outside == {"tasks/catalogue.py"}


def test_a_kind_of_run_is_named_in_its_entry_alone():
    others = {
        "drift/job.py",
        "evalserve/_calls.py",
        "evalserve/__init__.py",
        "fitting/complexity_plots.py",
        "forms/drift.py",
        "forms/fits.py",
    }  # functions, plots and forms
    assert files_that_spell(list(KINDS)) - others == {"evalserve_service/kinds.py", "evaluation/kind.py"}


def test_no_page_asks_for_a_task_or_a_kind_by_name():
    names = "|".join([*TASKS, *KINDS])
    pages = [path for path in (ROOT / "api").rglob("*") if path.suffix in (".html", ".js")]
    assert [path.name for path in pages if re.search(rf"""["']({names})["']""", path.read_text())] == []


@pytest.mark.parametrize("module", [evalserve, evalserve._calls, estimates, scope])
def test_the_examples_in_docstrings_run(module):
    failed, tried = doctest.testmod(module)
    assert (failed, tried > 1) == (0, True)


def test_the_engine_takes_nan_for_a_gap():
    table = {"y": np.array(["a", "b", "b"]), "s": np.array([0.2, np.nan, 0.7], np.float32)}
    result = engine.evaluate(table, {"labels": "y", "scores": "s", "positive_label": "b", "on_missing": "drop"})
    assert (result.n, result.n_dropped) == (2, 1)


@pytest.mark.parametrize(("offset", "limit"), [(0, None), (2, 5), (3, 0), (3, 4), (9, 5), (12, None)])
def test_a_table_of_several_parts_reads_as_one(offset, limit):
    frame = pl.DataFrame({"^a$": range(10), "b": range(10, 20), "*": list("abcdefghij")})
    parts = [Table.of(frame[start:stop]).parts[0] for start, stop in ((0, 3), (3, 3), (3, 7), (7, 10))]
    found = Table(frame.columns, parts).read(["*", "^a$"], offset, limit)
    assert found.to_dict(as_series=False) == {name: frame[name].slice(offset, limit).to_list() for name in ("^a$", "*")}


@pytest.mark.parametrize(
    ("folder", "others"),
    [
        ("tests", "benchmarks"),
        ("benchmarks", "tests"),
        ("simulations", "tests|benchmarks"),
        ("harness", "tests|benchmarks"),
    ],
)
def test_tests_and_benchmarks_share_only_the_harness(folder, others):
    pattern = re.compile(rf"^ *(from|import) ({others})\b", re.MULTILINE)
    assert [path.name for path in (ROOT / folder).rglob("*.py") if pattern.search(path.read_text())] == []
