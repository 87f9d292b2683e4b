"""Turn users' fits, models, frames and ensembles into validated arrays with their labels."""
