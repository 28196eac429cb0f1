"""The operator queue, and what operators do with tasks."""
