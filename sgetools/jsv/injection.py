"""Putting a job's requests into its environment."""

from __future__ import annotations

from functools import lru_cache

from sgetools.grants.requests import (
    DEADLINE_VARIABLE,
    GRANTED_PREFIX,
    REASON_FILE_VARIABLE,
    REQUEST_PREFIX,
    SIGNATURE_VARIABLE,
    Requests,
    variable_name,
)
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.limits import LIMITS
from sgetools.jsv.protocol import MAX_LINE_BYTES


def injected_variables(requests: Requests, complexes: Complexes, signature: str) -> dict[str, str | None]:
    """Every variable of ours that a user could have preset, set or deleted.

    A job left without a signature still gets its true values, because the prolog then asks qmaster.
    """
    variables: dict[str, str | None] = {**_presettable(complexes), **requests.request_variables()}
    if 0 < len(signature) < MAX_LINE_BYTES - 100:
        variables[SIGNATURE_VARIABLE] = signature
    return variables


@lru_cache(maxsize=1)
def _presettable(complexes: Complexes) -> dict[str, None]:
    consumables = [entry.name for entry in complexes.consumables]
    names = [variable_name(REQUEST_PREFIX, name) for name in (*consumables, *LIMITS)]
    names += [variable_name(GRANTED_PREFIX, name) for name in consumables]
    return dict.fromkeys([*names, REASON_FILE_VARIABLE, SIGNATURE_VARIABLE, DEADLINE_VARIABLE])
