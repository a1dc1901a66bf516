"""The only code that knows the engines' formats and commands."""
