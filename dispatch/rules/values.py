"""Field types and limits that requests, policies and configuration share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from dispatch.rules.problems import Problem

MIB = 1024 * 1024
MAX_BODY_BYTES = MIB  # a payload or a result
MAX_BLOB_BYTES = 32 * MIB
MAX_NESTING = 100
MAX_BATCH = 1000
YEAR_MS = 365 * 86_400_000

_LONGEST_COMPLAINT = 500  # it may quote the request
_CONTROL = r"\x00-\x1f\x7f"
# `$` alone would let a final line break through.
END_OF_TEXT = r"(?![\s\S])"
_NO_DOTS = r"(?!\.\.?$)"  # clients drop `.` and `..` from a URL's path, so nobody could reach such a name
Text = Annotated[str, Meta(max_length=4000, pattern=rf"^[^\x00]*{END_OF_TEXT}")]
Label = Annotated[str, Meta(min_length=1, max_length=200, pattern=rf"^[^{_CONTROL}]*{END_OF_TEXT}")]
Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=rf"^{_NO_DOTS}[^{_CONTROL}/]*{END_OF_TEXT}")]
CapabilityName = Annotated[
    str, Meta(min_length=1, max_length=200, pattern=rf"^{_NO_DOTS}[^{_CONTROL}/@*]*{END_OF_TEXT}")
]
_SKILL = rf"^(?!\.\.?(@|$))[^{_CONTROL}/@*]+(@[^{_CONTROL}@]+)?{END_OF_TEXT}"
Skill = Annotated[str, Meta(min_length=1, max_length=200, pattern=_SKILL)]
Labels = Annotated[list[Label], Meta(max_length=1000)]
Millis = Annotated[int, Meta(ge=0, le=YEAR_MS)]
PositiveMillis = Annotated[int, Meta(ge=1, le=YEAR_MS)]
Seconds = Annotated[float, Meta(ge=0, le=YEAR_MS // 1000)]
Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Share = Annotated[float, Meta(ge=0, le=1)]
Moment = Annotated[datetime, Meta(tz=True)]
# Kept as the text that was sent, and checked where they are used.
JsonObject = Annotated[msgspec.Raw, Meta(extra_json_schema={"type": "object"})]
JsonObjectOrNull = Annotated[msgspec.Raw, Meta(extra_json_schema={"type": ["object", "null"]})]
# The default of such a field. msgspec cannot write a schema for one whose default is a plain `Raw()`.
LEFT_OUT: Any = msgspec.field(default_factory=msgspec.Raw)

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class Strict(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A misspelt field is an error."""


def invalid(error: msgspec.ValidationError, field: str | None = None) -> Problem:
    """Words the library's complaint for a person: our name patterns are unreadable."""

    def forbidden(match: re.Match[str]) -> str:
        signs = [sign for sign in "/@*" if sign in match["signs"]]
        dots = ", and other than . and .." if match["dots"] else ""
        return f"Expected text without {', '.join(['control characters', *signs])}{dots}"

    ours = r"Expected `str` matching regex '\^(?P<dots>\(\?!.*?)?\[\^(?P<signs>.*?)\].*'"
    detail = re.sub(ours, forbidden, str(error)[:_LONGEST_COMPLAINT])
    return Problem("invalid_request", f"`{field}`: {detail}" if field else detail)


def convert(value: Any, kind: Any, *, strict: bool = True, field: str | None = None) -> Any:
    """Checks plain values against a type. With `strict` off, text from a form or a query may stand for a number."""
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid(error, field) from None


def in_utc(moment: datetime | None, field: str) -> datetime | None:
    if moment is None:
        return None
    if not _EARLIEST <= moment <= _LATEST:
        raise Problem("invalid_request", f"`{field}` must lie between the years 1970 and 9000.")
    return moment.astimezone(UTC)


def split_skill(skill: str) -> tuple[str, str | None]:
    name, _, version = skill.partition("@")
    return name, version or None
