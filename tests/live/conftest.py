"""The cell that a module's tests share, and a browser on its page."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """In random order too, the tests of one kind of cell stay together, so that it is made once."""
    first = {}

    def cell_of(item):
        return item.path, item.callspec.indices.get("site") if hasattr(item, "callspec") else None

    for at, item in enumerate(items):
        first.setdefault(cell_of(item), at)
    items.sort(key=lambda item: first[cell_of(item)])


class SharedCell:
    """Made by the module's `make_site` when a test first needs it."""

    def __init__(self, make_site):
        self._make_site, self._stack, self._site = make_site, contextlib.ExitStack(), None

    def get(self):
        self._site = self._site or self._stack.enter_context(self._make_site())
        return self._site

    def discard(self):
        self._site = None
        self._stack.close()


@pytest.fixture(scope="module")
def shared_cell(request, engine):
    yield (cell := SharedCell(request.module.make_site))
    cell.discard()


@pytest.fixture
def site(request, shared_cell):
    """After a test that fails or is marked `spoils_the_cell`, the next gets a new one. So the order does not matter."""
    failures = request.session.testsfailed
    yield shared_cell.get()
    if request.node.get_closest_marker("spoils_the_cell") or request.session.testsfailed > failures:
        shared_cell.discard()


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or "chromium")


@pytest.fixture
def page(site, browser):
    """The front page. Afterwards it has loaded nothing from elsewhere, and no script or style was refused or failed."""
    page, requested, errors = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.goto(site.address)
    yield page
    page.close()
    assert all(url.startswith("http://127.0.0.1:") for url in requested) and not errors
