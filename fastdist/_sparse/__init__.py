"""The backend for SciPy sparse input, whose work follows the stored entries."""
