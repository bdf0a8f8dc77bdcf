"""The `fastdist` command."""
