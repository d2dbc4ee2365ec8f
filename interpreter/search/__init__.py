"""Explores all that can happen in a world, or in two side by side, with their compiled steps."""
