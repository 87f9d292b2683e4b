"""Turn fits, frames and ensembles into validated, labelled samples."""
