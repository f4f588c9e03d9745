from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from evalserve_api import sessions
from evalserve_api.pages.examples import EXAMPLES
from harness import servers
from harness.runs import SMALL
from tests import in_process
from tests.pages.steps import fill, press
from tests.proxy import proxy

pytestmark = pytest.mark.slow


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

    with visit(locked, refusals=1) as page:
        page.goto("/datasets/iris")
        sign_in("wrong")
        expect(page.locator("main").get_by_role("alert")).to_contain_text("not a key")
        sign_in("reader")
        expect(page.get_by_role("heading", level=1)).to_have_text("iris")
        page.locator("figure").scroll_into_view_if_needed()
        expect(page.locator("figure svg").first).to_be_attached()
        expect(page.locator("main button, main form:not(.vega-bindings:empty)")).to_have_count(0)
        press(page, "Sign out")
        sign_in("writer")
        page.get_by_role("button", name=EXAMPLES[0].question).click()
        expect(page.locator("figure svg").first).to_be_attached()


@pytest.mark.browser
def test_an_ended_session_says_so_and_keeps_the_form(visit, locked):
    with visit(locked, refusals=1) as page:
        page.goto("/datasets/iris")
        enter(page, "writer")
        fill(page, models=["lda"], name="Kept")
        page.context.clear_cookies()
        press(page, "Get the report")
        page.get_by_label("Enter your key again").fill("writer")
        press(page, "Go on")
        expect(page.get_by_role("heading", level=1)).to_have_text("Kept")


def test_a_read_key_is_offered_nothing_that_it_cannot_do(locked, own):
    run = locked.post("/v1/evaluations", json=SMALL, auth=("", "writer")).json()["id"]
    for path in ("/", f"/runs/{run}", f"/runs/{run}/questions?cut=youden", f"/comparisons?run={run}", "/history"):
        page = locked.get(path, auth=("", "reader")).text
        assert [mark for mark in ("data-post", "data-delete", "data-sends-file", 'id="rename"') if mark in page] == []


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


def test_a_session_ends_in_time(locked, own, monkeypatch):
    monkeypatch.setattr(sessions, "SECONDS", -1)
    cookie = locked.post("/sign-in", data={"key": "writer"}, headers=own).headers["set-cookie"].partition(";")[0]
    monkeypatch.undo()
    for sent in (cookie, f"{cookie}9", f"{sessions.COOKIE}="):
        assert locked.get("/v1/runs", headers={"Cookie": sent}).status_code == 401
    assert locked.get("/docs/", follow_redirects=True).status_code == 200


def test_a_copied_cookie_works_on_each_replica_until_its_session_or_its_key_ends(database_url):
    with (
        in_process.serve(database_url, api_keys="old,new") as one,
        in_process.serve(database_url, api_keys="new") as two,
    ):
        own = {"Origin": str(one.base_url).rstrip("/")}

        def signed_in(key):
            return {"Cookie": one.post("/sign-in", data={"key": key}, headers=own).headers["set-cookie"].split(";")[0]}

        def statuses(cookie):
            return [each.get("/v1/runs", headers=cookie).status_code for each in (one, two)]

        assert statuses(first := signed_in("old")) == [200, 401]
        assert statuses(second := signed_in("new")) == [200, 200]
        assert one.get("/v1/runs").headers["cache-control"] == "no-store"
        one.post("/sign-out", headers=own)
        assert statuses(first) == statuses(second) == [401, 401]


@pytest.fixture(scope="module")
def teams(postgres_server, tmp_path_factory):
    """Two projects on Postgres, behind a proxy that ends TLS."""
    projects = {"risk": {"keys": ["risk-key"]}, "città": {"keys": ["other-key"]}}
    with (
        servers.scratch_postgres(postgres_server) as url,
        in_process.serve(url, projects=projects) as api,
        proxy(api.base_url.port, tls_folder=tmp_path_factory.mktemp("tls")) as front,
    ):
        made = api.post("/v1/evaluations", json=SMALL | {"name": "secret"}, auth=("", "risk-key"))
        yield SimpleNamespace(base_url=httpx.URL(front.url), run=made.json()["id"], api=api)


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


@pytest.mark.browser
def test_neither_back_nor_another_tab_shows_a_project_after_signing_out(visit, teams):
    with visit(teams, refusals=1, ignore_https_errors=True) as page:
        page.goto(f"/runs/{teams.run}")
        enter(page, "risk-key")
        expect(page.locator("figure svg").first).to_be_attached()
        assert page.context.cookies()[0]["secure"]
        (tab := page.context.new_page()).goto("/")
        expect(tab.get_by_text("secret")).to_be_visible()
        press(page, "Sign out")
        expect(tab.get_by_label("API key")).to_be_visible()
        enter(page, "other-key")
        page.go_back()
        page.go_back()
        expect(page.get_by_text("There is no run")).to_be_visible()
        assert "secret" not in page.content()


@pytest.mark.browser
def test_an_old_tab_does_not_act_for_the_project_that_signed_in_later(visit, teams):
    with visit(teams, refusals=1, ignore_https_errors=True) as page:
        page.goto("/")
        enter(page, "other-key")
        page.request.post("/sign-in", form={"key": "risk-key"}, headers={"Origin": str(teams.base_url)})
        page.get_by_role("button", name=EXAMPLES[0].question).click()
        expect(page.get_by_role("alert").filter(has_text="another project")).to_be_visible()
    assert len(teams.api.get("/v1/runs", auth=("", "risk-key")).json()["items"]) == 1


@pytest.mark.browser
def test_the_api_page_and_the_others_sign_in_and_out_together(visit, teams):
    def authorize():
        page.locator("button.authorize").first.click()
        page.locator(".auth-container input").fill("risk-key")
        page.locator(".auth-container button.authorize").click()
        expect(page.locator(".auth-container").get_by_text("Logout")).to_be_visible()

    with visit(teams, ignore_https_errors=True) as page:
        page.goto("/docs")
        expect(page.get_by_role("link", name="Sign in")).to_be_visible()
        authorize()
        (tab := page.context.new_page()).goto("/")
        expect(tab.get_by_text("secret")).to_be_visible()
        page.locator(".auth-container").get_by_text("Logout").click()
        expect(tab.get_by_label("API key")).to_be_visible()
        enter(tab, "risk-key")
        expect(page.locator("button.authorize.locked")).to_be_visible()
        expect(page.locator(".bar")).to_contain_text("risk")
        operation = page.locator(".opblock-get", has=page.locator("[data-path='/v1/runs']"))
        operation.locator(".opblock-summary-control").click()
        press(page, "Try it out")
        press(page, "Execute")
        expect(operation.locator(".live-responses-table")).to_contain_text("secret")
        page.evaluate("history.replaceState(null, '', '/docs')")  # Swagger UI warns of a link with an underscore
        press(tab, "Sign out")
        expect(page.locator("button.authorize.unlocked")).to_be_visible()


@contextmanager
def still_loading(page, path):
    """The service has sent the page, and its script comes only after the block."""
    held = []
    page.route("**/session.js*", lambda route: held.append(route), times=1)
    page.goto(path, wait_until="commit")
    while not held:
        page.wait_for_timeout(20)
    yield
    held[0].continue_()


@pytest.mark.browser
def test_a_tab_that_is_still_loading_follows_a_sign_in_and_a_sign_out(visit, teams):
    with visit(teams, ignore_https_errors=True) as page:
        (tab := page.context.new_page()).goto("/")
        with still_loading(page, "/docs"):
            enter(tab, "risk-key")
            tab.wait_for_load_state()
        expect(page.locator("button.authorize.locked")).to_be_visible()
        with still_loading(page, "/"):
            press(tab, "Sign out")
            expect(tab.get_by_label("API key")).to_be_visible()
            tab.wait_for_load_state()
        expect(page.get_by_label("API key")).to_be_visible()
        assert "secret" not in page.content()
