"""Output folders: writing, resuming and reading them."""
