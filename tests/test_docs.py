"""The manual is true: its requests succeed, its links lead somewhere, and it names all that a caller can meet."""

import ast
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from evalserve_service.fitting.warnings import NOTES
from evalserve_service.models.catalogue import model_types
from evalserve_service.settings import Settings
from evalserve_service.statistics.catalogue import METRICS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
MANUAL = "\n".join(page.read_text() for page in PAGES)


def curl_blocks(page):
    return [block for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M) if "curl " in block]


@pytest.mark.parametrize("page", [page for page in PAGES if curl_blocks(page)], ids=lambda page: page.name)
def test_every_printed_request_succeeds(page, sqlite_api, tmp_path):
    script = "\n".join(curl_blocks(page)).replace("http://127.0.0.1:8000", str(sqlite_api.base_url).rstrip("/"))
    failures = tmp_path / "failures"
    # A failure inside a pipe or a substitution would not stop the shell, so it is written down.
    on_failure = f'echo "$@" >> {shlex.quote(str(failures))}'
    strict = f'curl() {{ command curl --noproxy "*" --fail-with-body "$@" || {on_failure}; }}\n'
    shell = subprocess.run(["bash", "-eu", "-c", strict + script], cwd=tmp_path, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert not failures.exists(), failures.read_text() + shell.stdout[-1000:]
    assert '"status":"failed"' not in shell.stdout


def test_the_readme_shows_a_true_answer(sqlite_api):
    readme = (ROOT / "README.md").read_text()
    request = json.loads(re.search(r"-d '(.*?)'", readme, re.S)[1])
    shown = json.loads(re.search(r"```json\n(.*?)```", readme, re.S)[1])

    def agree(part, whole):
        if isinstance(part, dict):
            return all(agree(value, whole[key]) for key, value in part.items())
        if isinstance(part, list):
            return all(agree(*pair) for pair in zip(part, whole, strict=True))
        return part == pytest.approx(whole, abs=0.005)

    assert agree(shown, sqlite_api.post("/v1/evaluations", json=request).json())


def warning_codes():
    """A code that is not written out in its call must be one of the fits' notes."""
    nodes = (node for path in ROOT.glob("service/**/*.py") for node in ast.walk(ast.parse(path.read_text())))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "ResultWarning")
    codes = [next(each.value for each in call.keywords if each.arg == "code") for call in calls]
    assert [ast.unparse(code) for code in codes if not isinstance(code, ast.Constant)] == ["note"]
    return {code.value for code in codes if isinstance(code, ast.Constant)} | set(NOTES)


NAMES = {
    "settings": lambda: {name.upper() for name in Settings.model_fields},
    "metrics": lambda: {metric.pattern for metric in METRICS},
    "model types": lambda: {entry.type for entry in model_types()},
    "warnings": warning_codes,
}


@pytest.mark.parametrize("kind", NAMES)
def test_every_name_is_documented(kind):
    names = NAMES[kind]()
    assert len(names) > 15
    assert {name for name in names if not re.search(f"`(EVALSERVE_)?{name}`", MANUAL)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\nimport evalserve\n" in page.read_text()], ids=lambda page: page.name
)
def test_the_librarys_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.S | re.M)), {})
    assert capsys.readouterr().out
