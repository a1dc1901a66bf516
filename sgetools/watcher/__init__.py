"""The daemon that runs beside execd."""
