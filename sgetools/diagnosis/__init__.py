"""From the evidence that a job leaves, to a verdict, to a record that outlives the job."""
