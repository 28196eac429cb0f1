"""The append-only audit log, and the masking that keeps secrets out of it. Imports nothing else of the project."""
