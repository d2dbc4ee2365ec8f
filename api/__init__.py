"""The Python API, which the package exports at first use."""
