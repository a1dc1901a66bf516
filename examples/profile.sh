# For /etc/profile.d/ on the execution hosts. It gives qlogin, and qrsh without a command, their job's variables.
# Correct the path. In a login that is no job, it changes nothing.
eval "$(SGE_ROOT=/opt/sge SGE_CELL=default timeout 5 sgetools env)"
