"""A remembered answer is the one that the rules would give."""

from hypothesis import given
from hypothesis import strategies as st
from policies import job_for, policy, rules

from sgetools.jsv.job import changes_of
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.remembered import RememberedAnswers

RULES = [
    'when = { job_name = "a" }\nreserve = true',
    'set_variables = { WHO = "{job_name}" }',
    "when = { interactive = true }\ncap = { h_rt = 5 }",
    'when = { user = "bob", queue = "long.q" }\ncap = { gpu = 1 }',
    "max_concurrent_tasks = 2\nbind_cores = 1",
    "max_slots = 1\nwarn_only = true",
]
OPTIONS = ["-N a", "-l h_rt=9", "-l gpu=2", "-q long.q", "-t 1-5", "-tc 1", "-pe smp 2", "-binding linear:2", "-o x"]
JOBS = st.tuples(st.lists(st.sampled_from(OPTIONS), max_size=2), st.sampled_from(["alice", "bob"]), st.booleans())


@given(st.lists(st.sampled_from(RULES), min_size=1, max_size=2), st.lists(JOBS, max_size=12))
def test_any_run_of_jobs_gets_the_answers_of_the_rules(bodies, jobs):
    remembered = RememberedAnswers(parsed := policy(rules(*bodies)))
    complexes = job_for("").complexes
    for options, user, interactive in jobs * 2:
        one, other = (job_for(" ".join([*options, "true"]), user=user, interactive=interactive) for _ in range(2))
        one.complexes = complexes
        remembered.apply_to(one)
        apply_rules(parsed.rules, other)
        assert changes_of(one) == changes_of(other)
