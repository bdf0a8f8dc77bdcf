"""SciPy sparse input: its rows, and a backend whose work follows the stored entries."""
