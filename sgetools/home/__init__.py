"""Where sgetools keeps its files, and the state of the install."""
