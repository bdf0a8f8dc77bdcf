"""The Numba backend. `backend` is its face; CONTRIBUTING.md has the map."""
