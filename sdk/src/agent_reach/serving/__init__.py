"""The working parts of `Agent`."""
