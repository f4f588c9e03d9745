import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 45_000


# Playwright keeps an event loop running while it is open, so it must not outlast its tests.
@pytest.fixture(scope="module")
def browser():
    """Chromium, or the Firefox that EVALSERVE_TEST_FIREFOX names."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        if firefox := os.environ.get("EVALSERVE_TEST_FIREFOX"):
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
        else:
            program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("No chromium on PATH")
            yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a tab on a server. Any console error, or request to another host, fails the test."""

    @contextmanager
    def tab(api, refusals=0, **options):
        faults, own_host = [], api.base_url.netloc.decode()

        def note_request(request):
            url = urlsplit(request.url)
            if url.scheme not in ("data", "blob") and url.netloc != own_host:
                faults.append(f"request to {request.url}")

        with browser.new_context(base_url=str(api.base_url), **options) as context:
            page = context.new_page()
            page.set_default_timeout(PATIENCE_MS)
            page.on("request", note_request)
            page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            yield page
        # Chromium itself logs each 4xx answer.
        assert [fault for fault in faults if "responded with a status of 4" not in fault] == []
        assert len(faults) == (refusals if browser.browser_type.name == "chromium" else 0), faults

    return tab


@pytest.fixture
def page(visit, sqlite_api):
    with visit(sqlite_api) as tab:
        yield tab
