"""What sgetools stores: abort-reason files, kept submissions, allocations, snapshots and progress."""
