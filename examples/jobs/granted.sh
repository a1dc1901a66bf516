#!/bin/sh
#$ -l scratch=2G,h_rt=0:10:00 -pe smp 2
# A job that sizes its work by what it was granted, and reports how far it has come.
echo "asked for $SGE_RES_scratch a slot, and has $SGE_GRANTED_scratch bytes on this host"
for percent in 50 100; do
    sgetools progress "$percent" "sorting"
done
