# The same as profile.sh, for csh and tcsh.
eval "`env SGE_ROOT=/opt/sge SGE_CELL=default timeout 5 sgetools env --csh`"
