"""Configuration files, read into the changes that they ask for."""
