"""Checks names, types and domains, and turns a syntax tree into a model. See `checker.py`."""
