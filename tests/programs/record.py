"""Writes recorded.json: how the corpus's jobs ended on a cell, and what they printed."""

import json
import re
from pathlib import Path

from programs.cell import answer_for, corpus_cell, submit
from programs.corpus import JOBS

RECORDED = Path(__file__).with_name("recorded.json")
_KEYS = ("exit_status", "signal", "wallclock", "cpu", "slots")


def main():
    recorded = {}
    with corpus_cell() as site:
        for name, number in {name: submit(site, job) for name, job in JOBS.items() if job.needs}.items():
            answer = answer_for(site, number)
            assert JOBS[name].is_explained_by(answer), name
            # Other verdicts rest on more than the output.
            if "signature" in answer or answer["evidence"].startswith("usage: "):
                texts = {"errors": site.errors(number), "output": site.output(number)}
                texts = {key: re.sub(r"(?m)^sgetools: .*\n", "", text) for key, text in texts.items()}
                texts = {key: text.replace(str(site.directory), "/cell").splitlines() for key, text in texts.items()}
                recorded[name] = {key: answer[key] for key in _KEYS if key in answer} | texts
    RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")


if __name__ == "__main__":
    main()
