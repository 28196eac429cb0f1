"""The log as a download. Pages are read as they are sent, so memory stays flat and no transaction stays open."""

import asyncio
import csv
import io
import json
from collections.abc import AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from django.conf import settings
from django.db import connection
from django.http import StreamingHttpResponse

from audit.models import Entry
from audit.queries import Filters, Page, search
from audit.recording import record

Format = Literal["csv", "jsonl"]

COLUMNS = [field.name for field in Entry._meta.fields]
_PAGE = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_threads = ThreadPoolExecutor(settings.REACH_ORM_THREADS["export"], "export")


def _columns(entry: Entry) -> dict[str, Any]:
    return {column: getattr(entry, column) for column in COLUMNS} | {"at": entry.at.isoformat()}


def as_json(entry: Entry) -> dict[str, Any]:
    return _columns(entry) | {"detail": json.loads(entry.detail) if entry.detail else None}


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " > ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return value


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _read_page(filters: Filters, cursor: int | None) -> Page:
    try:
        return search(filters, cursor=cursor, limit=_PAGE)
    finally:
        connection.close()  # a slow download must not keep one of the pool's connections


async def _pages(filters: Filters) -> AsyncIterator[list[Entry]]:
    cursor = None
    while True:
        entries, cursor = await asyncio.get_running_loop().run_in_executor(_threads, _read_page, filters, cursor)
        yield entries
        if cursor is None:
            return


async def csv_chunks(filters: Filters) -> AsyncIterator[bytes]:
    yield _csv([COLUMNS]).encode("utf-8-sig")  # without the BOM, Excel reads the local code page
    async for entries in _pages(filters):
        yield _csv(_columns(entry).values() for entry in entries).encode()


async def jsonl_chunks(filters: Filters) -> AsyncIterator[bytes]:
    async for entries in _pages(filters):
        lines = (json.dumps(as_json(entry), ensure_ascii=False) + "\n" for entry in entries)
        yield "".join(lines).encode(errors="backslashreplace")


def download(filters: Filters, format: Format, actor: str) -> StreamingHttpResponse:
    """Taking a copy of the log is itself recorded."""
    record("audit.exported", actor, detail={"format": format, "filters": filters.given()})
    chunks, kind = (csv_chunks, "text/csv") if format == "csv" else (jsonl_chunks, "application/x-ndjson")
    return StreamingHttpResponse(
        chunks(filters),
        content_type=f"{kind}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="audit.{format}"'},
    )
