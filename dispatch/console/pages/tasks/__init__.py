"""Tasks and traces."""
