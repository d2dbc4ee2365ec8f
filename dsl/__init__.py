"""The language: from text to a checked model. Nothing here prints, or imports NumPy or LLVM."""
