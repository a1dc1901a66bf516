"""The XML of qstat and qhost, which is often not well-formed."""

from __future__ import annotations

import re
from datetime import datetime
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import QmasterUnreachable
from sgetools.gridengine.values import BadValue, epoch_seconds, parse_number

# The engines pass users' control characters and stray bytes through, and XML 1.0 forbids them.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REPAIRS = (("<>", "<element>"), ("</>", "</element>"), ("%lt;", "&lt;"))


def parse_xml(text: str) -> Element:
    if "<!DOCTYPE" in text:
        raise SgetoolsError("Grid Engine's XML has no DOCTYPE, but this does.")
    for wrong, right in _REPAIRS:
        text = text.replace(wrong, right)
    try:
        root = ElementTree.fromstring(_FORBIDDEN.sub("\ufffd", text.strip()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SgetoolsError(f"cannot read Grid Engine's XML: {error}.") from None
    if root.tag == "comunication_error":  # The engine's spelling.
        raise QmasterUnreachable(f"qmaster cannot be reached: {root.findtext('.//AN_text', '').strip()[:300]}.")
    return root


@lru_cache(maxsize=4096)
def text_in(content: str) -> str:
    """Return the text that the content of an element stands for."""
    is_plain = content.isprintable() and "&" not in content and "%" not in content
    return content if is_plain else parse_xml(f"<text>{content}</text>").text or ""


def items(parent: Element | None, *tags: str) -> list[dict[str, str]]:
    """A list's items as tag to text. Engines name the items differently, or not at all, so go by the leaves.

    The first of `tags` begins an item.
    """
    found: list[dict[str, str]] = []
    for leaf in parent.iter() if parent is not None else ():
        if leaf.tag == tags[0]:
            found.append(dict.fromkeys(tags, ""))
        if leaf.tag in tags and found:
            found[-1][leaf.tag] = leaf.text or ""
    return found


def fields_of(item: Element) -> dict[str, Any]:
    """Return an item as tag to value, where a value is text, an object or a list of items."""

    def value(field: Element) -> object:
        if not len(field):
            return field.text or ""
        return fields_of(field) if re.match(r"[A-Z]+_", field[0].tag) else list(map(fields_of, field))

    return {field.tag: value(field) for field in item}


@lru_cache(maxsize=4096)
def number(text: str | None) -> float:
    """0 for what is absent, `-` or `NA`."""
    try:
        value = parse_number((text or "").strip("' \n"))
    except BadValue:
        return 0
    return value if abs(value) < 2**63 else 0


@lru_cache(maxsize=4096)
def moment(text: str | None) -> float:
    """Epoch seconds, from a number of any unit or from ISO text in the client's time zone."""
    try:
        return datetime.fromisoformat(text[:19]).timestamp() if text and "T" in text else epoch_seconds(number(text))
    except (ValueError, OverflowError):
        return 0
