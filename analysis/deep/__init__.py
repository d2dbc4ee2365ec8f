"""What a search of all choices has found."""
