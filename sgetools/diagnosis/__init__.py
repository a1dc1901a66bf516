"""Pure functions from the evidence that a job leaves to a verdict, a record and advice."""
