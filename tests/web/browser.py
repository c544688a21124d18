"""The system's Chromium, which can reach nothing but loopback."""

import shutil
from contextlib import contextmanager, suppress

from playwright.sync_api import Error, expect, sync_playwright

PUBLIC_NAME = "counsel.test"  # for a proxy on loopback
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 375, "height": 667}
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "Install the browser with: apt install chromium"
    rules = f"MAP {PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    arguments = [f"--host-resolver-rules={rules}", "--no-proxy-server"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=arguments)
        yield browser
        browser.close()


@contextmanager
def signed_in(browser, link, viewport=DESKTOP, *, expects_failures=False, **options):
    """A page that accepts every confirmation, and must end with no error in its console."""
    with browser.new_context(viewport=viewport, base_url=link.partition("/login")[0], **options) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(30_000)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(link)
        expect(page.get_by_role("heading", name="Team", exact=True)).to_be_visible()
        yield page
        # An update that is on its way when the session ends gets a 401, and then shows the sign-in page.
        passed_over = "Failed to load resource" if expects_failures else "status of 401"
        assert not [error for error in errors if passed_over not in error], errors


def assert_is_sound(page):
    """Nothing sticks out sideways, and what was written has not become markup."""
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
    assert page.locator("#main img").count() == 0


def button(place, label):
    return place.get_by_role("button", name=label, exact=True)


def press(place, label):
    """As a person would: aim afresh, and click once more if the page moved under the pointer just then."""
    target = button(place, label)
    target.page.evaluate("void (window.onclick = (event) => { window.wasRefused = event.defaultPrevented })")
    for _ in range(3):
        target.page.mouse.move(0, 0)
        target.click()
        with suppress(Error):  # the click has led to another page
            if target.page.evaluate("window.wasRefused"):
                continue
        return
    raise AssertionError(f"{label} takes no click")


def shows(place, text):
    expect(place.get_by_text(text).locator("visible=true").first).to_be_visible()


def visit(page, address):
    """Returns once the script has filled the page."""
    page.goto(address)
    expect(page.locator("h1").first).to_be_visible()


def go(page, label):
    assert_is_sound(page)
    page.get_by_role("navigation", name="Pages", exact=True).get_by_role("link", name=label).click()
    expect(page.get_by_role("heading", name=label, exact=True)).to_be_visible()


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(100):
        page.keyboard.press("Tab")
        if target.evaluate("target => target === document.activeElement"):
            return
    raise AssertionError(f"The keyboard does not reach {target}")
