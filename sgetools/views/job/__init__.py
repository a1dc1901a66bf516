"""One job in depth, for `sgetools job` and its page."""
