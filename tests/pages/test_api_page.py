""" "Try it out" on /docs."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.pages.steps import press

pytestmark = pytest.mark.browser


def try_out(page, route):
    page.goto("/docs")
    operation = page.locator(".opblock-post", has=page.locator(f"[data-path='{route}']"))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation


def execute(page):
    with page.expect_response(lambda response: response.request.method == "POST") as sent:
        press(page, "Execute")
    answer = page.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text(re.compile(str(sent.value.status)))
    return sent.value.status, json.loads(answer.locator(".highlight-code pre").first.text_content())


RUNS = ["evaluations", "cross-validations", "validation-curves", "learning-curves", "bias-variance"]


@pytest.mark.parametrize("route", [*RUNS, "datasets", "datasets/{dataset_id}/evaluations"])
def test_a_post_works_from_its_example(page, route):
    try_out(page, f"/v1/{route}")
    status, answer = execute(page)
    assert (status, answer.get("status", "succeeded")) == (201, "succeeded")


def test_an_upload_sends_no_option_that_was_not_given(visit, sqlite_api):
    with visit(sqlite_api) as page:
        operation = try_out(page, "/v1/datasets")
        operation.get_by_label("Request content type").select_option("multipart/form-data")
        said = []
        page.once("dialog", lambda dialog: (said.append(dialog.message), dialog.accept()))
        press(page, "Execute")
        assert said == ["Choose a file first."]
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a;b\n1,250;2,5\n3;4\n"}
        operation.locator("input[type=file]").set_input_files(file)
        status, dataset = execute(page)
        assert (status, dataset["name"]) == (201, "a.csv")
        assert sqlite_api.get(f"/v1/datasets/{dataset['id']}/rows?format=csv").text.splitlines()[1] == "1.25,2.5"


def test_each_item_of_a_list_in_a_form_is_sent_apart(page):
    operation = try_out(page, "/v1/datasets")
    operation.get_by_label("Request content type").select_option("multipart/form-data")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"a\n-999\n-1\n3\n"}
    operation.locator("input[type=file]").set_input_files(file)
    row = operation.locator("tr[data-property-name=missing]")
    for place, text in enumerate(("-999", "-1")):
        row.get_by_role("button", name="Add string item").click()
        row.locator("input[type=text]").nth(place).fill(text)
    page.wait_for_timeout(800)  # Swagger UI takes in what is typed after a delay
    assert execute(page)[1]["columns"][0]["n_missing"] == 2


def test_the_file_route_works_with_its_sample_file(page, sqlite_api):
    row = try_out(page, "/v1/evaluations/file").locator("tr[data-property-name=file]")
    expect(row.locator(".parameter__name.required")).to_be_visible()
    content = sqlite_api.get(row.get_by_role("link", name="sample file").get_attribute("href")).content
    row.locator("input").set_input_files({"name": "sample.csv", "mimeType": "text/csv", "buffer": content})
    assert execute(page)[1]["result"]["n"] == 60


def test_switching_the_content_type_keeps_the_example(page):
    operation = try_out(page, "/v1/datasets")
    example = operation.locator("textarea").input_value()
    for kind in ("multipart/form-data", "application/json"):
        operation.get_by_label("Request content type").select_option(kind)
    expect(operation.locator("textarea")).to_have_value(example)
    assert execute(page)[0] == 201
