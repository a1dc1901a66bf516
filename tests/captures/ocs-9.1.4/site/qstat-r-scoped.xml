<?xml version='1.0'?>
<job_info  xmlns:xsd="https://github.com/hpc-gridware/clusterscheduler/raw/master/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <job_list state="running">
      <JB_job_number>1</JB_job_number>
      <JAT_prio>0.75000</JAT_prio>
      <JB_name>job</JB_name>
      <JB_owner>alice</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-26T09:40:32.081769</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>3</slots>
      <full_job_name>job</full_job_name>
      <requested_pe name="mpi">3</requested_pe>
      <granted_pe name="mpi">3</granted_pe>
      <hard_request name="card" resource_contribution="0.000000">1</hard_request>
      <def_hard_request name="lic">1</def_hard_request>
      <master_hard_req_queue>all.q@node1</master_hard_req_queue>
    </job_list>
    <job_list state="running">
      <JB_job_number>2</JB_job_number>
      <JAT_prio>0.41667</JAT_prio>
      <JB_name>job</JB_name>
      <JB_owner>alice</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-26T09:40:33.154076</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>3</slots>
      <full_job_name>job</full_job_name>
      <requested_pe name="late">3</requested_pe>
      <granted_pe name="late">3</granted_pe>
      <master_hard_request name="scratch" resource_contribution="0.000000">4G</master_hard_request>
      <slave_hard_request name="scratch" resource_contribution="0.000000">1G</slave_hard_request>
      <def_hard_request name="lic">1</def_hard_request>
      <hard_req_queue>all.q@node1</hard_req_queue>
    </job_list>
    <job_list state="running">
      <JB_job_number>3</JB_job_number>
      <JAT_prio>0.25000</JAT_prio>
      <JB_name>job</JB_name>
      <JB_owner>alice</JB_owner>
      <state>r</state>
      <JAT_start_time>2026-12-26T09:40:34.244444</JAT_start_time>
      <queue_name>all.q@node1</queue_name>
      <slots>3</slots>
      <full_job_name>job</full_job_name>
      <requested_pe name="forks">3</requested_pe>
      <granted_pe name="forks">3</granted_pe>
      <hard_request name="h_cpu" resource_contribution="0.000000">100</hard_request>
      <hard_request name="h_rss" resource_contribution="0.000000">50M</hard_request>
      <hard_request name="h_vmem" resource_contribution="0.000000">100M</hard_request>
      <def_hard_request name="lic">1</def_hard_request>
      <hard_req_queue>all.q@node1</hard_req_queue>
    </job_list>
  </queue_info>
  <job_info>
  </job_info>
</job_info>
