"""`python -m sgetools`."""

from sgetools.cli.main import main

main()
