"""The `sgetools` command."""
