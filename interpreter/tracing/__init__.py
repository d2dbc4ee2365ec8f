"""Follows one replicate, change by change."""
