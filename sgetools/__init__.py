"""Granted resources, abort reasons and job views for Grid Engine clusters."""

__version__ = "0.2.0"
