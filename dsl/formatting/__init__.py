"""From a syntax tree back to text."""
