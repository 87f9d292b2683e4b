"""What a model check's findings do to the user's estimates."""
