"""What sgetools stores: abort-reason files, allocations, snapshots and progress."""
