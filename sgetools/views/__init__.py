"""Jobs, tasks, hosts and reports as plain data, shared by the commands and the web page."""
