"""The policy in force and the ends of the daemons' logs, read with the caller's own rights."""

from __future__ import annotations

from typing import Any

from sgetools.gridengine.messages import parse_message
from sgetools.history.sources import Sources
from sgetools.jsv.configuration import parse_jsv
from sgetools.settings.consumables import require_consumables
from sgetools.settings.file import MAX_BYTES
from sgetools.settings.loading import load_settings
from sgetools.system.files import read_if_present, read_tail
from sgetools.views.privacy import public_log_line

QMASTER = "qmaster"
_LOG_BYTES, _LOG_LINES = 1 << 17, 300


def active_policy(sources: Sources) -> dict[str, Any]:
    """Return the policy in force. While sgetools.toml has a mistake, that is the last good one."""
    if not (home := sources.home):
        return {"path": None, "problem": "there is no home", "rules": [], "text": ""}
    complexes = sources.qmaster.complexes()
    settings = load_settings(
        home,
        check=lambda new: parse_jsv(new.document, complexes, home.path, None, ""),
        check_edits=lambda new: require_consumables(new, complexes),
    )
    path = home.last_good_settings if settings.problem else home.settings
    rules = settings.document.values.get("rule", [])
    return {
        "path": path,
        "problem": settings.problem or None,
        "rules": [
            {key: _plain(value) for key, value in rule.items()}
            for rule in ([rules] if isinstance(rules, dict) else rules)
        ],
        "text": read_if_present(path, MAX_BYTES).decode("utf-8-sig", "replace"),
    }


def _plain(value: object, *, is_inner: bool = False) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{key} = {_plain(item, is_inner=True)}" for key, item in value.items())
        return f"{{ {pairs} }}" if is_inner else pairs
    if isinstance(value, list):
        return f"[{', '.join(_plain(item, is_inner=True) for item in value)}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def log_names(sources: Sources) -> list[str]:
    return [QMASTER, *(host.name for host in sources.qmaster.hosts())]


def log_tail(sources: Sources, name: str) -> dict[str, Any]:
    """Return the last lines of one of `log_names`, newest first."""
    path = f"{sources.qmaster_spool if name == QMASTER else sources.execd_spool(name)}/messages"
    try:
        data = read_tail(path, _LOG_BYTES)
    except OSError as error:
        return {"name": name, "path": path, "problem": f"You cannot read it from this host: {error}", "lines": []}
    texts = data.decode("utf-8", "replace").split("\n")[len(data) == _LOG_BYTES :]
    shown = str if sources.may_see_all_of("") else public_log_line
    lines = [
        {"level": message.level if (message := parse_message(text)) else "", "text": shown(text)}
        for text in reversed(texts[-_LOG_LINES:])
        if text
    ]
    return {"name": name, "path": path, "problem": None, "lines": lines}
