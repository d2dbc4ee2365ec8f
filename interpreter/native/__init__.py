"""The IR, and how it becomes machine code. Nothing here knows the language."""
