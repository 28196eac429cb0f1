class SetupError(Exception):
    """A fault in the environment or on the machine, told as one line that says how to mend it."""
