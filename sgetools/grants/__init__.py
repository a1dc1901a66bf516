"""What a job requested and was granted, and the signature that lets root believe it."""
