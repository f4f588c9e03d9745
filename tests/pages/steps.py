"""What a reader does on the pages."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}


def send_file(page, content, name="export.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode() if isinstance(content, str) else content}
    page.get_by_label("File", exact=True).set_input_files(file)


def choose_file(page, content, name="export.csv"):
    page.goto("/")
    send_file(page, content, name)
    page.wait_for_url("**/datasets/*")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, name):
    return page.locator(f"[name='{name}']")


def shown_run(page, api):
    expect(page.locator("#metrics")).to_be_visible()
    page.wait_for_load_state()
    return api.get(f"/v1/runs/{page.url.rpartition('/')[2]}").json()


def get_report(page, api):
    press(page, "Get the report")
    return shown_run(page, api)


def draw_all_plots(page):
    figures = page.locator("figure:visible").all()
    assert figures
    for figure in figures:
        figure.scroll_into_view_if_needed()
        expect(figure.locator("svg")).to_be_visible()


def wait_for_plots(page):
    """The page also fetches those that are out of view, and would get a 404 if their run went meanwhile."""
    page.wait_for_load_state()
    page.evaluate("drawAll(document, MOST_DRAWN_UNASKED)")
