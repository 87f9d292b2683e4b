"""What is wrong with a model: in words, in the user's units, and as a picture."""
