"""Figures of results, chosen by the shape of the data. Only this package loads Matplotlib."""
