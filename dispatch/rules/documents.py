"""JSON that must arrive as it was sent. It travels as text, and is parsed only to be checked."""

import hashlib
import re
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from dispatch.rules.problems import Problem
from dispatch.rules.values import MAX_BODY_BYTES, MAX_NESTING

decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
_canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
_skim = msgspec.json.Decoder(msgspec.Raw).decode
UNREADABLE = (ValueError, RecursionError, InvalidOperation)  # msgspec's errors and bad UTF-8 are ValueErrors

# An unclosed string matches too, or the search would start again at each of its quotes.
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity')
_MOST_TOKENS = MAX_BODY_BYTES // 2  # more than a result can hold
_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\\\|(?P<lone>\\ud[89a-f])", re.IGNORECASE)


def unreadable(what: str, error: Exception) -> Problem:
    if isinstance(error, RecursionError):
        return _nested(what)
    cause = "a number is out of range" if isinstance(error, InvalidOperation) else error
    hint = "It must be UTF-8, without NaN, Infinity or lone surrogates"
    return Problem("invalid_json", f"{what} is not valid JSON: {cause}. {hint}.")


def raw(text: str | None) -> msgspec.Raw | None:
    return None if text is None else msgspec.Raw(text)


def digest(value: Any) -> str:
    """The same for equal values, key order aside."""
    return hashlib.sha256(_canonical(value)).hexdigest()[:32]


def read_object(sent: bytes, field: str) -> dict[str, Any]:
    try:
        value = decode(sent)
    except UNREADABLE as error:
        raise unreadable(f"`{field}`", error) from None
    if not isinstance(value, dict):
        raise Problem("invalid_request", f"`{field}` must be a JSON object.")
    if _too_deep(value, sent):
        raise _nested(f"`{field}`")
    return value


def encode_object(value: dict[str, Any], field: str) -> bytes:
    """For an object that came already parsed, and is held to the same depth."""
    try:
        sent = encode(value)
    except (TypeError, *UNREADABLE) as error:
        raise unreadable(f"`{field}`", error) from None
    if _too_deep(value, sent):
        raise _nested(f"`{field}`")
    return sent


def result_json(text: str) -> str:
    """An agent's reply as JSON text, whatever it holds: itself if it is JSON, else a string."""
    if not text:
        return "null"
    try:
        text_as_json = repaired(text)
        if not _too_deep(decode(text_as_json), text_as_json.encode()):
            return text_as_json
    except UNREADABLE:
        pass
    return encode(_escaped(text)).decode()


def repaired(text: str) -> str:
    """The JSON text with NaN, Infinity and lone surrogates, which Python emits, turned into escaped text."""
    try:
        _skim(text)
    except ValueError:
        return _STRING_OR_CONSTANT.sub(_repair, _escaped(text), _MOST_TOKENS)
    return text


def _repair(token: re.Match[str]) -> str:
    if not token[0].startswith('"'):
        return f'"{token[0]}"'
    return _ESCAPE.sub(lambda escape: "\\" + escape[0] if escape["lone"] else escape[0], token[0])


def _escaped(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _nested(what: str) -> Problem:
    return Problem("invalid_request", f"{what} is nested deeper than {MAX_NESTING} levels; flatten it.")


def _too_deep(value: Any, sent: bytes) -> bool:
    if sent.count(b"{") + sent.count(b"[") <= MAX_NESTING:
        return False
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, (dict, list))
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)
