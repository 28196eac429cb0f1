import json
from typing import Any

from audit.models import Entry
from audit.redaction import mask, redact, storable, summarize

_LONGEST_NAME = 200  # a refused request can name anything, and an index row has a size limit
_LONGEST_SUMMARY = 1000
_LONGEST_DETAIL = 100_000


def _name(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_name(item) for item in value]
    return storable(value[:_LONGEST_NAME]) if isinstance(value, str) else value


def detail_text(facts: dict[str, Any]) -> str:
    """`facts` as masked JSON for the `detail` column."""
    text = json.dumps(redact(facts), ensure_ascii=False, default=str)
    if len(text) > _LONGEST_DETAIL:
        return json.dumps({"too_long": summarize(facts)}, ensure_ascii=False)
    return text


def record(
    action: str, principal: str, *, before: Any = None, after: Any = None, detail: Any = None, **columns: Any
) -> Entry:
    """Adds an entry in the caller's transaction, so that it stands or falls with the change that it describes.

    `before`, `after` and the keys of `detail` are masked and stored together as one JSON object.
    """
    facts = dict(detail) if isinstance(detail, dict) else {} if detail is None else {"detail": detail}
    facts |= {name: value for name, value in (("before", before), ("after", after)) if value is not None}
    summary = columns.pop("summary", None)
    return Entry.objects.create(
        action=_name(action),
        principal=_name(principal),
        summary=summary and mask(summary, _LONGEST_SUMMARY),
        detail=detail_text(facts) if facts else None,
        **{column: _name(value) for column, value in columns.items()},
    )
