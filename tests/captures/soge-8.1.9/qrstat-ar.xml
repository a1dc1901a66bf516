<?xml version='1.0'?>
<qrstat xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qrstat/qrstat.xsd">
   <ar_summary>
      <id>1</id>
      <name/>
      <owner>alice</owner>
      <state>w</state>
      <start_time>2030-01-02T03:04:00</start_time>
      <end_time>2030-01-02T03:14:00</end_time>
      <duration>00:10:00</duration>
      <submission_time>2026-12-28T04:20:22</submission_time>
      <group>sgeadmin</group>
      <account>sge</account>
      <granted_slots_list>
         <granted_slots  queue_instance="all.q@node1" slots="4"/>
         <granted_slots  queue_instance="all.q@node2" slots="3"/>
      </granted_slots_list>
      <granted_parallel_environment>
         <parallel_environment>mpi</parallel_environment>
         <slots>7</slots>
      </granted_parallel_environment>
   </ar_summary>
</qrstat>
