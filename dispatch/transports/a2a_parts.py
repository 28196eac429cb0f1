"""JSON as the parts of an A2A message, and back. A data part holds doubles, so what those would change goes as text."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.struct_pb2 import Value
from msgspec import Raw

from dispatch.rules import documents

JSON = "application/json"
_STRING_OR_POINT_ZERO = re.compile(rb'("(?:[^"\\]++|\\.)*+")|\.0(?![0-9eE])')
_MAX_PROTOBUF_DEPTH = 50  # about 25 levels of JSON, which leaves room for the messages around the part


def to_part(json_text: str) -> Part:
    with contextlib.suppress(ParseError, *documents.UNREADABLE):
        value = json.loads(json_text, parse_int=_double, parse_float=_double)
        if isinstance(value, str):
            return Part(text=value)
        return Part(data=ParseDict(value, Value(), max_recursion_depth=_MAX_PROTOBUF_DEPTH), media_type=JSON)
    return Part(text=json_text, media_type=JSON)


def to_json(groups: Iterable[Iterable[Part]]) -> str:
    """One value for one part, else a list. A group is an artifact, whose text may have come in chunks."""
    values: list[Any] = []
    for parts in map(list, groups):
        if parts and all(part.HasField("text") for part in parts):
            parts = [Part(text="".join(part.text for part in parts), media_type=parts[0].media_type)]
        values += map(_value, parts)
    return documents.encode(values[0] if len(values) == 1 else values or None).decode()


def with_integers(json_text: bytes) -> Raw:
    """Protobuf makes 3.0 of every 3, which an agent that wants an integer would refuse."""
    return Raw(_STRING_OR_POINT_ZERO.sub(rb"\1", json_text) if b".0" in json_text else json_text)


def _double(number: str) -> float:
    if Decimal(repr(double := float(number))) != Decimal(number) or abs(double) > 2**53:
        raise ValueError(f"A double would change {number}.")
    return double


def _value(part: Part) -> Any:
    if part.HasField("data"):
        return with_integers(documents.encode(MessageToDict(part.data)))
    if part.HasField("text"):
        return documents.raw(documents.result_json(part.text)) if part.media_type == JSON else part.text
    content = {"url": part.url} if part.HasField("url") else {"base64": base64.b64encode(part.raw).decode()}
    return {"filename": part.filename, "media_type": part.media_type, **content}
