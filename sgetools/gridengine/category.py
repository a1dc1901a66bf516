"""A job's category in accounting: the options that decide where it can run, much as qsub takes them."""

from __future__ import annotations

import re
from functools import lru_cache

from sgetools.gridengine.ranges import first_slot_range

_LISTS = {
    ("global", "hard", "-l"): "l_hard",
    ("global", "soft", "-l"): "l_soft",
    ("master", "hard", "-l"): "master_l_hard",
    ("slave", "hard", "-l"): "slave_l_hard",
    ("global", "hard", "-q"): "q_hard",
    ("global", "soft", "-q"): "q_soft",
    ("master", "hard", "-q"): "masterq",
    ("slave", "hard", "-q"): "slave_q_hard",
}
_SINGLE = {"-masterq": "masterq", "-ar": "ar", "-ckpt": "ckpt", "-I": "I", "-bamount": "bamount"}
_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?", re.ASCII)


@lru_cache(maxsize=4096)
def parse_category(category: str) -> dict[str, str]:
    """Return the options by the names of the JSV's parameters. `I` is there for an immediate job."""
    options, scope, hardness = {}, "global", "hard"
    words = iter(category.split())
    for word in words:
        if word in ("-hard", "-soft"):
            hardness = word[1:]
        elif word == "-scope":
            scope = next(words, scope)
        elif name := _SINGLE.get(word) or _LISTS.get((scope, hardness, word)):
            options[name] = next(words, "")
        elif word == "-pe" and (name := next(words, "")) and (slots := _RANGE.match(first_slot_range(next(words, "")))):
            options |= {"pe_name": name, "pe_min": slots[1], "pe_max": slots[2] or slots[1]}
    is_scoped = "masterq" in options and "-scope" in category
    return options | ({"master_q_hard": options["masterq"]} if is_scoped else {})  # As that engine tells a JSV.
