"""The cluster page: a read-only front over `views/`. It needs the extra `web`."""
