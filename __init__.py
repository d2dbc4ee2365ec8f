"""worldspec: a declarative language for simulated experiments on learning agents."""

__version__ = "0.1.0"
