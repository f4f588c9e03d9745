"""The reference pages agree with the declarations in the code."""

import re
import runpy
from pathlib import Path

from pydantic import SecretStr

from evalserve_service.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"


def test_the_generated_pages_are_up_to_date():
    for path, text in runpy.run_path(str(DOCS / "reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, f"{path.name} is stale: run .venv/bin/python docs/reference.py"


def test_the_settings_page_has_each_setting_with_its_default():
    """Its tables are written by hand, as they say more than the fields' descriptions do."""
    rows = re.findall(r"^\| `EVALSERVE_(\w+)` \| (.*?) \|", (DOCS / "settings.md").read_text(encoding="utf-8"), re.M)
    assert sorted(name.lower() for name, _ in rows) == sorted(Settings.model_fields)
    for name, shown in rows:
        default = Settings.model_fields[name.lower()].default
        if isinstance(default, SecretStr):
            assert shown == f"`{default.get_secret_value()}`", name
        elif isinstance(default, bool):
            assert shown == f"`{str(default).lower()}`", name
        elif isinstance(default, int | float):
            assert shown == f"{default:,}", name
