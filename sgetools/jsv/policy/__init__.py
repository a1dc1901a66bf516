"""Site policy: the `[[rule]]` tables of sgetools.toml."""
