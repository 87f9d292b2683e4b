"""The check of every random variable of a model, given its parents."""
