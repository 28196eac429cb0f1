"""Masking of JSON values."""

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from json.encoder import encode_basestring as quoted
from typing import Any

from audit.redaction.names import HIDDEN, LONGEST_NAME, is_sensitive
from audit.redaction.shapes import mask_numbers
from audit.redaction.text import mask, scrub_start, shorten, storable

SUMMARY_LENGTH = 300
_VALUE_LENGTH = 120  # so that one long text leaves room for the fields after it
_DEEPEST = 200
_LITERALS = {None: "null", True: "true", False: "false"}
_QUOTED_HIDDEN = quoted(HIDDEN)


def _number_label(number: float | Decimal) -> str | None:
    """What to show for a phone, card or id that was stored as a number, which takes 11 to 19 digits."""
    if isinstance(number, Decimal) and not number.is_finite():
        return None
    if not 10_000_000_000 <= number < 10_000_000_000_000_000_000 or number != int(number):
        return None
    label = mask_numbers(str(int(number)))
    return None if label.isdigit() else label


def _is_telling(value: Any) -> bool:
    """Whether a field is set, or on, gives no secret away."""
    return value is not None and not isinstance(value, bool)


def _redact(value: Any, fields: tuple[str, ...], depth: int) -> Any:
    if not _is_telling(value):
        return value
    if isinstance(value, int | float | Decimal):
        return _number_label(value) or value
    if depth > _DEEPEST:
        return HIDDEN
    if isinstance(value, list | tuple | set | frozenset):
        return [_redact(item, fields, depth + 1) for item in value]
    if not isinstance(value, dict):
        return mask(str(value), fields=fields)
    copy: dict[str, Any] = {}
    for key, item in value.items():
        name = mask(str(key))
        if name in copy:  # two addresses used as keys are both "[email]" now
            name = f"{name} {len(copy) + 1}"
        hidden = is_sensitive(str(key), fields) and _is_telling(item)
        copy[name] = HIDDEN if hidden else _redact(item, fields, depth + 1)
    return copy


def redact(value: Any, fields: Iterable[str] = ()) -> Any:
    """A masked copy of `value`. `fields` names further fields to hide, at any depth. Other objects become text."""
    return _redact(value, tuple(fields), 0)


@lru_cache(maxsize=4096)
def _describe_key(key: str, fields: tuple[str, ...]) -> tuple[str, bool]:
    return quoted(mask(key, _VALUE_LENGTH)) + ":", is_sensitive(key, fields)


def _sketch(value: Any, fields: tuple[str, ...], room: int) -> str:
    """Masked JSON text that stops growing once it has filled `room`."""
    if isinstance(value, str):
        return quoted(shorten(scrub_start(value, _VALUE_LENGTH, fields), _VALUE_LENGTH))
    if value is None or value is True or value is False:
        return _LITERALS[value]
    if isinstance(value, (int, float, Decimal)):
        label = _number_label(value)
        return quoted(label) if label else str(value)
    parts = []
    if isinstance(value, dict):
        for key, item in value.items():
            if room <= 0:
                break
            name, sensitive = _describe_key(key, fields) if len(key) <= LONGEST_NAME else ('"…":', True)
            hidden = sensitive and _is_telling(item)
            part = name + (_QUOTED_HIDDEN if hidden else _sketch(item, fields, room - len(name) - 1))
            parts.append(part)
            room -= len(part) + 1
        return "{" + ",".join(parts) + "}"
    if isinstance(value, list | tuple):
        for item in value:
            if room <= 0:
                break
            parts.append(_sketch(item, fields, room - 1))
            room -= len(parts[-1]) + 1
        return "[" + ",".join(parts) + "]"
    return _sketch(str(value), fields, room)


def summarize(value: Any, fields: Iterable[str] = ()) -> str:
    """The start of `value` as masked JSON text. The work does not grow with the size of the value."""
    return shorten(storable(_sketch(value, tuple(fields), SUMMARY_LENGTH)), SUMMARY_LENGTH)
