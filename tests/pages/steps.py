"""What a reader does on the pages."""

from playwright.sync_api import expect

PHONE = {"width": 390, "height": 740}


def send_file(page, content, name="export.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content.encode() if isinstance(content, str) else content}
    page.get_by_label("File", exact=True).set_input_files(file)


def choose_file(page, content, name="export.csv"):
    page.goto("/")
    send_file(page, content, name)
    page.wait_for_url("**/datasets/*")


def settle(page):
    """The service draws a form anew after each change."""
    expect(page.locator("[data-waiting]")).to_have_count(0)


def fill(page, **values):
    """By the controls' names, with __ for a colon. A list is of ticks, and leaves no other."""
    for name, value in values.items():
        page.wait_for_load_state()
        own = field(page, name.replace("__", ":"))
        own.first.evaluate("control => unfold(control)")
        kind = own.first.evaluate("control => control.type")
        if kind == "checkbox":
            for option in [box.get_attribute("value") for box in own.all()]:
                own.and_(page.locator(f"[value='{option}']")).set_checked(option in value)
                settle(page)
        elif kind == "radio":
            own.and_(page.locator(f"[value={value}]")).check()
        elif kind == "select-one":
            own.select_option(value)
        elif kind == "file":
            own.set_input_files({"name": value[0], "mimeType": "text/plain", "buffer": value[1].encode()})
        else:
            own.fill(value)
            own.blur()
        settle(page)


def note(page, name):
    """A control with all that is written below it."""
    return page.locator(f"[data-key='{name}']")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def field(page, name):
    return page.locator(f"[name='{name}']")


def shown_run(page, api):
    expect(page.locator("#lead, .problem").first).to_be_attached()
    assert not (problems := page.locator(".problem").all_text_contents()), problems
    page.wait_for_load_state()
    return api.get(f"/v1/runs/{page.url.rpartition('/')[2]}").json()


def get_report(page, api):
    with page.expect_response(lambda response: response.url.endswith("/runs")) as sent:
        press(page, "Get the report")
    if sent.value.ok:
        page.wait_for_url("**/runs/*")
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
