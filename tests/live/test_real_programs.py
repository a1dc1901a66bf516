"""The corpus of real programs on a cell: their causes, and that the advice works. scripts/corpus installs them."""

import contextlib
import re

import pytest
from programs.cell import answer_for, corpus_cell, missing_for, submit
from programs.corpus import JOBS, Job, java
from support import needs_root

pytestmark = needs_root
HERE = {name: job for name, job in JOBS.items() if not missing_for(job)}


@contextlib.contextmanager
def make_site():
    with corpus_cell() as site:
        yield site


@pytest.fixture(scope="module")
def answers(shared_cell):
    site = shared_cell.get()
    numbers = {name: submit(site, job) for name, job in HERE.items()}
    found = {name: answer_for(site, number) for name, number in numbers.items()}
    site.run(["qdel", "-u", site.alice])
    return found


@pytest.mark.parametrize("name", HERE)
def test_the_cause(answers, name):
    assert JOBS[name].is_explained_by(answers[name]), str(answers[name])


def test_submitting_again_with_the_suggestion_succeeds(site, answers):
    assert [name for name, answer in answers.items() if "limit" in answer and "suggestion" not in answer] == []
    failing = {name: answer for name, answer in answers.items() if "suggestion" in answer}
    requests, left = {name: {} for name in failing}, [len(failing)]
    for _ in range(3):
        numbers = {}
        for name, answer in failing.items():
            requests[name] |= answer.get("suggestion", {})
            numbers[name] = submit(site, JOBS[name], "-l", ",".join(f"{k}={v}" for k, v in requests[name].items()))
        failing = {name: answer_for(site, number) for name, number in numbers.items()}
        failing = {name: each for name, each in failing.items() if each["reason"] != "completed" or "warning" in each}
        left.append(len(failing))
        print(f"\n{len(HERE)} jobs, {left[0]} with a suggestion; still failing: {list(failing)}")
    assert left[0] >= 10 and left[1] <= 0.1 * left[0] and not failing


def completes(site, job, *more):
    return answer_for(site, submit(site, job, *more))["reason"] == "completed"


def test_the_shell_that_the_advice_names_runs_the_script(site, answers):
    for name in (name for name in HERE if "wrong_shell" in JOBS[name].expected):
        assert completes(site, JOBS[name], *re.search(r"-S \S+", answers[name]["advice"])[0].split())


def test_a_script_with_windows_line_ends_runs_after_the_advised_command(site, answers):
    answer, path = answers["windows line ends"], site.home_of(site.alice) / "windows.sh"
    assert (
        answer["fix"].startswith("qdel") and "qmod" not in answer["advice"] and "job_scripts" not in answer["message"]
    )
    site.run(["sh", "-c", 'printf %s "$1" > $0', path, JOBS["windows line ends"].text], user=site.alice)
    site.run(
        ["sh", "-c", re.search(r"sed .* SCRIPT", answer["advice"])[0].replace("SCRIPT", str(path))], user=site.alice
    )
    assert answer_for(site, site.qsub("-q", "all.q", path))["reason"] == "completed"


def test_a_job_runs_once_the_named_directory_is_made_and_its_error_cleared(site):
    number = submit(site, Job("true", "-o new/logs/", ""))
    answer = answer_for(site, number)
    assert "submit" not in answer["advice"]
    site.run(re.search(r"mkdir -p \S+", answer["advice"])[0].split(), user=site.alice)
    site.run(answer["fix"].split(), user=site.alice, check=False)
    assert site.why(site.finish(number, 2))[-1]["reason"] == "completed"


@pytest.mark.skipif("java, a full heap" not in HERE, reason="needs Java")
def test_a_full_heap_needs_xmx_and_gets_no_suggestion(site, answers):
    assert "suggestion" not in answers["java, a full heap"] and "-Xmx" in answers["java, a full heap"]["advice"]
    assert completes(site, Job(java("-Xmx1g", 200), "-l h_vmem=4G", ""))
