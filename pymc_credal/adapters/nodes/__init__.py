"""A PyMC graph and its posterior, as nodes that can be scored given their parents."""
