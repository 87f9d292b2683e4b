"""The kinds of fault of a model or a node, and the search for those that a rejection shows."""
