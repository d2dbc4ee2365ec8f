"""Finds and explains syntax errors. It is loaded only when a text has one."""
