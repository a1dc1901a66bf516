# For Snakemake 8 and later, after pip install snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
cluster-generic-submit-cmd: submit.py
cluster-generic-status-cmd: sgetools status
cluster-generic-cancel-cmd: qdel
max-status-checks-per-second: 2
retries: 3
jobs: 100
latency-wait: 60
