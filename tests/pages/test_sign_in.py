import pytest
from playwright.sync_api import expect

from evalserve_api import grants
from evalserve_api.pages.examples import EXAMPLES
from tests import in_process, servers
from tests.pages.steps import press


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    settings = {"api_keys": "writer", "read_keys": "reader", "cors_origins": "https://tool.example"}
    with in_process.serve(servers.sqlite_url(tmp_path_factory.mktemp("locked")), **settings) as api:
        yield api


@pytest.fixture
def own(locked):
    locked.cookies.clear()
    return {"Origin": str(locked.base_url).rstrip("/")}


@pytest.mark.browser
def test_a_reader_signs_in_and_out_and_changes_the_key(visit, locked):
    def sign_in(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    with visit(locked, refusals=2) as page:
        page.goto("/datasets/iris")
        sign_in("wrong")
        expect(page.get_by_role("alert")).to_contain_text("not a key")
        sign_in("reader")
        expect(page.get_by_role("heading", level=1)).to_have_text("iris")
        press(page, "Get the report")
        expect(page.get_by_role("alert")).to_contain_text("may only GET")
        press(page, "Sign out")
        sign_in("writer")
        page.get_by_role("button", name=EXAMPLES[0].question).click()
        expect(page.locator("figure svg").first).to_be_attached()


@pytest.mark.parametrize("origin", [{}, {"Origin": "https://tool.example"}, {"Origin": "http://127.0.0.1:1"}])
def test_a_session_changes_nothing_from_another_site(locked, own, origin):
    assert locked.post("/sign-in", data={"key": "writer"}, headers=origin).status_code == 403
    assert "writer" not in locked.post("/sign-in", data={"key": "writer"}, headers=own).headers["set-cookie"]
    request = {"labels": [0, 1], "scores": [0.2, 0.7]}
    assert locked.post("/v1/evaluations", json=request, headers=origin).status_code == 403
    assert locked.post("/v1/evaluations", json=request, headers=own).status_code == 201


@pytest.mark.parametrize(
    "wanted", ["//other.example", "/\\other.example", "https://other.example", "/\t/other.example"]
)
def test_signing_in_leads_to_no_other_site(locked, own, wanted):
    assert locked.post("/sign-in", data={"key": "reader", "next": wanted}, headers=own).headers["location"] == "/"


def test_a_session_ends_and_cannot_be_made_longer(locked, own, monkeypatch):
    monkeypatch.setattr(grants, "SESSION_SECONDS", -1)
    ended = grants.session_for(b"writer")
    for session in (ended, f"9{ended}", ""):
        assert locked.get("/v1/runs", headers={"Cookie": f"{grants.SESSION_COOKIE}={session}"}).status_code == 401
    assert locked.get("/docs/", follow_redirects=True).status_code == 200
