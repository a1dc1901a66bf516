"""Pure: whether a cell has room for a request, and if not, what stands in the way.

This is no scheduler. It knows only bounds that the engine also keeps, so where it finds no room there is none. What it
cannot judge it lets pass, and says that it is unsure.
"""
