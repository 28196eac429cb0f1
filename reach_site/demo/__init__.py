"""The sample fleet and traffic of `reach demo`. They use only the public REST API."""
