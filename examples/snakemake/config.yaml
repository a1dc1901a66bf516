# For Snakemake 7: snakemake --profile THIS_DIRECTORY. Snakemake 8 and later read config.v8+.yaml.
cluster: submit.py
cluster-status: sgetools status
cluster-cancel: qdel
max-status-checks-per-second: 2
restart-times: 3
jobs: 100
latency-wait: 60
