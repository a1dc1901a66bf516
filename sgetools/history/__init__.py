"""What happened to a job: every source turned into typed attempts."""
