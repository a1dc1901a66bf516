<?xml version='1.0'?>
<qrstat xmlns:xsd="https://github.com/hpc-gridware/clusterscheduler/raw/master/source/dist/util/resources/schemas/qrstat/qrstat.xsd">
   <ar_summary>
      <id>1</id>
      <name/>
      <owner>alice</owner>
      <state>w</state>
      <start_time>2030-01-02T03:04:00.000000</start_time>
      <end_time>2030-01-02T03:14:00.000000</end_time>
      <duration>00:10:00</duration>
      <submission_time>2026-12-28T04:20:27.561195</submission_time>
      <group>sgeadmin</group>
      <account>sge</account>
      <exec_queue_list>
         <exec_queue><queue_instance>all.q@node1</queue_instance><slots>4</slots></exec_queue>
         <exec_queue><queue_instance>all.q@node2</queue_instance><slots>3</slots></exec_queue>
      </exec_queue_list>
      <granted_parallel_environment>
         <parallel_environment>mpi</parallel_environment>
         <slots>7</slots>
      </granted_parallel_environment>
   </ar_summary>
</qrstat>
