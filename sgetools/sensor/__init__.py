"""What the load sensor has Python do: find out whether this host is fit to take jobs."""
