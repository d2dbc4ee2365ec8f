"""The sides of a diff, and running them together."""
