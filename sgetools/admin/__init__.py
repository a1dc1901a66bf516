"""Putting sgetools into a cell, checking it there and taking it out."""
