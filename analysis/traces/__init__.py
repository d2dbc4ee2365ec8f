"""The records of a trace, made readable."""
