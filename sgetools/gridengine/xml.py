"""The XML of qstat and qhost, which is often not well-formed."""

from __future__ import annotations

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sgetools.errors import SgetoolsError

# The engines pass users' control characters and stray bytes through, and XML 1.0 forbids them.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_REPAIRS = (("<>", "<element>"), ("</>", "</element>"), ("%lt;", "&lt;"))


def parse_xml(text: str) -> Element:
    if "<!DOCTYPE" in text:
        raise SgetoolsError("Grid Engine's XML has no DOCTYPE, but this does.")
    for wrong, right in _REPAIRS:
        text = text.replace(wrong, right)
    try:
        return ElementTree.fromstring(_FORBIDDEN.sub("\ufffd", text.strip()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SgetoolsError(f"cannot read Grid Engine's XML: {error}.") from None
