"""A page is shown before its scripts have come. A form sent meanwhile would only load the page again."""

import pytest
from playwright.sync_api import expect

from tests.pages.steps import press
from tests.plots.cases import EVALUATIONS, finished_run

pytestmark = pytest.mark.browser


def open_without(page, path, scripts):
    """Gives the requests for these scripts, which are held back."""
    held = []
    page.route(f"**/assets/{scripts}*", lambda route: held.append(route))
    page.goto(path, wait_until="commit")
    return held


def test_a_run_is_renamed_while_the_plots_script_is_still_coming(page, sqlite_api):
    run = finished_run(sqlite_api, "evaluations", EVALUATIONS["binary"])
    open_without(page, f"/runs/{run['id']}", "vega.js")
    page.get_by_text("Rename, date or tag").click()
    page.locator("#rename [name=name]").fill("Early")
    press(page, "Save")
    expect(page.get_by_role("heading", level=1)).to_have_text("Early")


@pytest.mark.parametrize("form", ["upload", "compare", "columns", "rename"])
def test_a_form_cannot_be_sent_before_its_script_is_there(page, sqlite_api, form):
    runs = [finished_run(sqlite_api, "evaluations", EVALUATIONS["binary"]) for _ in range(2)]
    path = {"columns": "/datasets/iris", "rename": f"/runs/{runs[0]['id']}"}.get(form, "/")
    held = open_without(page, path, "actions.js")
    button = page.locator(f"#{form} button:not([type])").last
    expect(button).to_be_disabled()
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(button).to_be_enabled()
