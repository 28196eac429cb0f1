"""The checks of `reach doctor`. Each yields findings; a fault or a warning says how to mend it."""
