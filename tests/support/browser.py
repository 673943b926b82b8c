"""Pages in a real, headless Chromium."""

import contextlib

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.support.locations import tool


@contextlib.contextmanager
def browser_page(expected=None, **options):
    """Options go to `new_page`. The test fails if a script does, or if the console shows an error.

    Errors whose text holds `expected` are let pass.
    """
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"))
        page = browser.new_page(**options)
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        yield page
        browser.close()
    unexpected = [error for error in errors if not expected or expected not in str(error)]
    assert not unexpected, unexpected


def settled(page):
    """Once all that the address asks for is drawn."""
    page.wait_for_function("() => document.body?.dataset.drawn === location.hash")
    return page


def visit(page, address):
    page.goto(address)
    return settled(page)


def plotted(page, panel=0):
    """{name: {time: value}} of what uPlot was given for a panel."""
    script = """({ plot: { series, data } }) => series.map(({ label }, at) =>
        [label, data[at].flatMap((value, place) => value === undefined ? [] : [[data[0][place], value]])])"""
    return {name: dict(points) for name, points in page.locator(".canvas").nth(panel).evaluate(script)[1:]}


def flaws(page):
    """What axe-core finds serious, and whatever is wider than the window."""
    options = {"resultTypes": ["violations"], "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"]}
    violations = Axe().run(page, options=options).response["violations"]
    too_wide = page.evaluate(
        """() => [...document.querySelectorAll("body :not(.canvas *)")]
            .filter(each => each.getBoundingClientRect().right > innerWidth).map(each => each.outerHTML)"""
    )
    return [(each["id"], each["nodes"][0]["html"]) for each in violations] + too_wide[:1]
