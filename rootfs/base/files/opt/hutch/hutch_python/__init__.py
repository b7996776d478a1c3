"""The driver for Python, on IPython."""
