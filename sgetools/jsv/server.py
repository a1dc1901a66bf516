"""The JSV that `install` gives to qmaster."""

from __future__ import annotations

import logging
import sys

from sgetools.grants import resolve_requests, sign
from sgetools.gridengine.complexes import parse_resource_list
from sgetools.home import Home
from sgetools.installation import read_installation
from sgetools.jsv.fresh_complexes import FreshComplexes
from sgetools.jsv.injection import injected_variables
from sgetools.jsv.loop import serve, take_pipes
from sgetools.jsv.protocol import REJECT, Answer, Submission

log = logging.getLogger("sgetools.jsv")


class ServerVerifier:
    wants_environment = False
    answers_ahead = False

    def __init__(self, home: Home) -> None:
        try:
            self._key = home.read_key()
        except OSError as error:
            self._key = b""
            log.error("jobs go unsigned: %s", error)
        self._complexes = FreshComplexes(home, read_installation(home).cell)

    def verify(self, submission: Submission) -> Answer:
        if submission.defect:
            return Answer(REJECT, f"sgetools: {submission.defect}")
        parameters = submission.parameters
        complexes, fresh = self._complexes.current()
        hard = parse_resource_list(parameters.get("l_hard", ""))
        if not all(map(complexes.get, hard)):
            self._complexes.hurry()
            fresh = False
        requests = resolve_requests({"global": hard}, complexes, int(parameters.get("ar", 0)))
        signature = (
            sign(self._key, int(parameters["JOB_ID"]), parameters["USER"], requests) if fresh and self._key else ""
        )
        return Answer(
            parameters={"l_hard": parameters.get("l_hard")},
            environment=injected_variables(requests, complexes, signature),
        )


def main() -> None:
    home = Home(sys.argv[2])
    pipes = take_pipes(home.jsv_log)
    serve(ServerVerifier(home), *pipes)
