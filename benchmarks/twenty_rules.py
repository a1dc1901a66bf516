"""The policies that the benchmarks use."""

FIVE_RULES = """
[[rule]]
name = "defaults{0}"
default = {{ h_vmem = "64G / slots", h_rt = "1:00:00" }}
[[rule]]
name = "bounds{0}"
unless = {{ user = ["root", "admin*"] }}
max = {{ h_vmem = "512G / max_slots", h_rt = "168:00:00" }}
[[rule]]
name = "soft{0}"
when = {{ resources = {{ h_rt = ">= 0:05:00" }} }}
set = {{ s_rt = "h_rt - {0}" }}
[[rule]]
name = "gpu{0}"
when = {{ resources = {{ gpu = true }}, group = "users" }}
queues = "gpu.q"
[[rule]]
name = "threads{0}"
when = {{ pe = "smp", slots = ">= 2" }}
set_variables = {{ THREADS{0} = "{{slots}}" }}
"""

RULES = "".join(map(FIVE_RULES.format, range(1, 5)))
# Four of its twenty keep the job out of a queue.
WITH_QUEUES = RULES.replace('{ resources = { gpu = true }, group = "users" }\nqueues', '{ queue = "long*" }\nrefuse')
