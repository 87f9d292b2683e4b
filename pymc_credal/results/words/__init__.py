"""A result in plain words: the verdict, and a module for what each job adds to it."""
