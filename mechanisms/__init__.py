"""The mechanisms that ship with worldspec, and the registry that finds them by name."""
