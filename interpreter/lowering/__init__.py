"""Lowers a checked model to IR. `assemble.py` puts the parts together."""
