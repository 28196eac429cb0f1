"""Masks secrets and personal data in JSON values and free text. Pure: nothing here needs Django."""

from audit.redaction.text import mask, storable
from audit.redaction.values import redact, summarize

__all__ = ["mask", "redact", "storable", "summarize"]
