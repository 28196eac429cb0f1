"""JSON that must arrive as it was sent. It travels as text, and is parsed only to be checked."""

import hashlib
import json
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from dispatch.rules.problems import Problem
from dispatch.rules.values import MAX_NESTING

decode = msgspec.json.Decoder(float_hook=Decimal).decode
encode = msgspec.json.Encoder(decimal_format="number").encode
_canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
UNREADABLE = (ValueError, RecursionError, InvalidOperation)  # msgspec's errors and bad UTF-8 are ValueErrors


def raw(text: str | None) -> msgspec.Raw | None:
    return None if text is None else msgspec.Raw(text)


def digest(value: Any) -> str:
    """The same for equal values, key order aside."""
    return hashlib.sha256(_canonical(value)).hexdigest()[:32]


def read_object(sent: bytes, field: str) -> dict[str, Any]:
    try:
        value = decode(sent)
    except UNREADABLE as error:
        raise Problem("invalid_json", f"`{field}` is not readable JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Problem("invalid_request", f"`{field}` must be a JSON object.")
    if _too_deep(value, sent):
        raise Problem("invalid_request", f"`{field}` is nested deeper than {MAX_NESTING} levels; flatten it.")
    return value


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
        decode(text)
    except ValueError:
        return encode(_escaped(json.loads(text, parse_constant=str, parse_float=Decimal))).decode()
    return text


def _escaped(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    if isinstance(value, dict):
        return {_escaped(key): _escaped(item) for key, item in value.items()}
    return value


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
