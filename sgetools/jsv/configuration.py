"""The `[jsv]` table and the rules of sgetools.toml, as the JSV runs with them."""

from __future__ import annotations

import os
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.engines import Engine
from sgetools.home.installation import USUAL_JSV_TIMEOUT
from sgetools.jsv.policy.rules import Policy, parse_policy
from sgetools.settings.tables import Table


class JsvConfiguration(NamedTuple):
    policy: Policy
    answers_ahead: bool
    decision_log: str
    chain: str
    """The site's own JSV, or nothing."""
    chain_timeout: float
    chain_on_error: str
    refuses_impossible: bool
    needs_the_cell: bool


def parse_jsv(
    document: Table,
    complexes: Complexes,
    directory: str,
    engine: Engine | None,
    kept: str,
    jsv_timeout: float = USUAL_JSV_TIMEOUT,
) -> JsvConfiguration:
    """`kept` is the JSV that `install` found in the cell, and `jsv_timeout` how long qmaster waits for ours."""
    table = document.table(
        "jsv", ("answer_ahead", "log", "chain", "chain_timeout", "chain_on_error", "refuse_impossible")
    )
    chain = table.absolute_path("chain", kept) if table.values.get("chain") != "" else ""
    if "chain" in table and chain and not os.access(chain, os.X_OK):
        table.fail("chain", f"{chain} is not an executable file.")
    on_error = table.choice("chain_on_error", ("reject", "accept"))
    # qmaster gives a slow JSV a second try, so it is left to give up first, unless the job is to be accepted.
    patience = jsv_timeout + 2 if on_error == "reject" else max(1, jsv_timeout - 2)
    policy = parse_policy(document, complexes, directory)
    return JsvConfiguration(
        policy=policy,
        # It relies on how qmaster reads its pipe, which is known only where it has been run.
        answers_ahead=table.flag("answer_ahead", bool(engine and engine.has_been_run)),
        decision_log=table.absolute_path("log", ""),
        chain=chain,
        chain_timeout=table.number("chain_timeout", patience, 0.01, 600),
        chain_on_error=on_error,
        refuses_impossible=table.flag("refuse_impossible", False),
        needs_the_cell=policy.needs_the_cell,
    )
