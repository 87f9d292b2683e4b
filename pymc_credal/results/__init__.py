"""The result: its variables, its words and its storage."""
