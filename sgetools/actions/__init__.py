"""What a user has done for them: rerun, wait and status."""
