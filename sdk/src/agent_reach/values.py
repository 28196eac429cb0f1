"""Python values as JSON. Encoders turn NaN into null and bytes into base64 without a word, so values are checked."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

import msgspec

from agent_reach.errors import NotJSON

MAX_NESTING = 100
encode = msgspec.json.Encoder(decimal_format="number").encode
# With the hook, a number beyond a float's range is infinite instead of an error.
decode = msgspec.json.Decoder(float_hook=float).decode
decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode

_AS_THEY_ARE = frozenset({int, bool, type(None)})
_MENDS = {
    "datetime": "send value.isoformat()",
    "date": "send value.isoformat()",
    "bytes": "decode it, or send the id that client.upload(value) returns",
    "UUID": "send str(value)",
    "set": "send sorted(value)",
    "ndarray": "send value.tolist()",
}


class _Unfit(Exception):
    def __init__(self, fault: str) -> None:
        self.fault, self.path = fault, ""


def request_json(value: Any, name: str) -> Any:
    """The value in JSON's own types. The caller can still mend it, so nothing is guessed."""
    return _checked(value, name, _refuse)


def result_json(value: Any) -> bytes:
    """The work is done by now, so whatever has a usual text form gets it."""
    return encode(_checked(value, "result", _convert))


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _checked(value: Any, name: str, otherwise: Callable[[Any], Any]) -> Any:
    try:
        return _plain(value, otherwise, MAX_NESTING)
    except _Unfit as unfit:
        raise NotJSON(f"{name}{unfit.path[:200]} {unfit.fault}.") from None


def _plain(value: Any, otherwise: Callable[[Any], Any], room: int) -> Any:
    if type(value) in _AS_THEY_ARE:
        return value
    if isinstance(value, str):
        return str.__str__(value) if value.isascii() or printable(value) == value else otherwise(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else otherwise(value)
    if isinstance(value, (dict, list, tuple, Mapping)):
        return _members(value, otherwise, room - 1)
    if isinstance(value, Decimal) and value.is_finite():
        return value
    if isinstance(value, Enum):
        return _plain(value.value, otherwise, room)
    if hasattr(type(value), "model_dump"):
        return _plain(value.model_dump(mode="json", by_alias=True), otherwise, room)
    if dataclasses.is_dataclass(type(value)):
        return _plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, otherwise, room)
    return _plain(otherwise(value), otherwise, room)


def _members(value: Any, otherwise: Callable[[Any], Any], room: int) -> Any:
    if room < 0:
        raise _Unfit(f"is nested deeper than {MAX_NESTING} levels, or contains itself")
    is_list = isinstance(value, (list, tuple))
    members = {}
    for key, item in enumerate(value) if is_list else value.items():
        try:
            members[key if is_list else _key(key, otherwise)] = _plain(item, otherwise, room)
        except _Unfit as unfit:
            unfit.path = f"[{key!r}]{unfit.path}"
            raise
    return list(members.values()) if is_list else members


def _key(key: Any, otherwise: Callable[[Any], Any]) -> str:
    plain = _plain(key, otherwise, 1)
    if isinstance(plain, (list, dict)):
        raise _Unfit("has a key that is not text")
    return plain if isinstance(plain, str) else encode(plain).decode()


def _refuse(value: Any) -> Any:
    if isinstance(value, str):
        raise _Unfit("holds a lone surrogate, which is not JSON: decode its source with the right encoding")
    if isinstance(value, (float, Decimal)):
        raise _Unfit(f"is {value}, which is not JSON: send None or a string")
    kind = type(value).__name__
    mend = _MENDS.get(kind, "use dicts, lists, strings, numbers or a pydantic model")
    raise _Unfit(f"is of type {kind}, which is not JSON: {mend}")


def _convert(value: Any) -> Any:
    if isinstance(value, (str, float, Decimal)):
        return printable(str(value))
    if hasattr(type(value), "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    try:
        return msgspec.to_builtins(value)
    except TypeError:
        return _refuse(value)
