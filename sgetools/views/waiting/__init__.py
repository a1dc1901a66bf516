"""Why jobs wait, and whether they can ever start."""
