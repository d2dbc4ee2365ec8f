"""Compiles a checked model to native code, and runs it."""
