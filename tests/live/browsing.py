"""Fetching and reading the pages."""

import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from support import wait_until

PHONE = {"width": 375, "height": 700}
_opener = build_opener(ProxyHandler({}))


def url(address, path="", query=""):
    return address.replace("/?", f"/{path}?") + query


def get(address, path="", query="", **headers):
    try:
        with _opener.open(Request(url(address, path, query), headers=headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def data(address, path="", query=""):
    return json.loads(get(address, path, f"&format=json{query}")[1])


def column(page, table, title):
    titles = page.locator(f"#{table} th").all_inner_texts()
    return page.locator(f"#{table} tbody td:nth-child({titles.index(title) + 1})").all_inner_texts() if titles else []


def names(page, table):
    return column(page, table, "Name")


def follow(page, selector):
    with page.expect_navigation():
        page.click(selector)


def reload_until(page, condition, what):
    wait_until(lambda: page.reload() and condition(), what)


def is_in_sight(page, selector):
    box, size = page.locator(selector).first.bounding_box(), page.viewport_size
    return box["x"] >= 0 and box["x"] + box["width"] <= size["width"] and box["y"] + box["height"] <= size["height"]
