"""The cell that a module's tests share."""

import contextlib

import pytest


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
