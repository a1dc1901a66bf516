"""sgetools.toml: reading it, checking it, and what it says."""
