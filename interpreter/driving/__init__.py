"""Worlds that a caller steps: by hand, or through Gymnasium."""
