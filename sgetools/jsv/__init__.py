"""The job submission verifier."""
