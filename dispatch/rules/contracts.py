"""A capability's JSON Schema. A check that is sure to be quick runs here, and any other in the checker's process."""

import asyncio
import contextlib
import re
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jsonschema_rs

from dispatch.rules import documents, schema_checker
from dispatch.rules.problems import Problem
from dispatch.rules.schema_checker import VERDICT_SECONDS, Checker
from dispatch.rules.schema_cost import Survey

MAX_SCHEMA_BYTES = 256 * 1024
MAX_FAN_OUT = 10_000
_QUICK_NANOSECONDS = 10_000_000
_QUICK_COST = 5000  # for each byte, which also bounds a batch of many small payloads
_REST_SECONDS = 60
_LARGE_EXPONENT = re.compile(rb"E[+-]\d{3}")  # as a Decimal is written; the library spells such a number out

_checker = Checker()
_own_thread = ThreadPoolExecutor(1, "checker")


class Contract:
    def __init__(self, schema: dict[str, Any], field: str = "input_schema", *, stored: bool = False) -> None:
        """Refuses a schema that must not be stored, which may block; `stored` says that it has passed that test."""
        self._field, self._text = field, documents.encode_object(schema, field)
        if len(self._text) > MAX_SCHEMA_BYTES:
            raise self._unusable(f"it is {len(self._text)} bytes long, and the limit is {MAX_SCHEMA_BYTES}")
        survey = Survey(schema)
        if not stored and survey.fan_out() > MAX_FAN_OUT:
            raise self._unusable(f"its references loop, or apply over {MAX_FAN_OUT:,} subschemas to one value")
        self._quick_bytes = -1.0
        if (cost := survey.cost()) <= _QUICK_COST:
            with contextlib.suppress(*schema_checker.UNUSABLE):  # the checker has the last word
                self._validator = schema_checker.compiled(schema, jsonschema_rs.RegexOptions())
                self._quick_bytes = _QUICK_NANOSECONDS / cost
        if not stored and self._quick_bytes < 0 and (report := _checker.ask(self._text, b"{}", False)).fits is None:
            raise self._unusable(report.unusable or "it takes too long to compile")
        self._turn = asyncio.Lock()  # so that capabilities take turns at the checker
        self._resting_until = 0.0

    def accepts(self, payload: dict[str, Any]) -> bool:
        """Blocks, so after a check that overran it says no to costly ones for a while."""
        sent = documents.encode(payload)
        if self._is_quick(sent):
            return bool(self._validator.is_valid(payload))
        if time.monotonic() < self._resting_until:
            return False
        if (fits := _checker.ask(self._text, sent, False).fits) is None:
            self._resting_until = time.monotonic() + _REST_SECONDS
        return bool(fits)

    async def check(self, payload: dict[str, Any]) -> None:
        sent = documents.encode(payload)
        if (quick := self._is_quick(sent)) and self._validator.is_valid(payload):
            return
        async with self._turn:
            report = await asyncio.wrap_future(_own_thread.submit(_checker.ask, self._text, sent, True))
        if report.fits:
            return
        if report.fits is None and not quick:
            detail = f"Checking the payload against the capability's schema takes over {VERDICT_SECONDS} s"
            raise Problem("too_large", f"{detail}, or too much memory; send less, or simplify the schema.")
        errors = report.faults or [{"path": "payload", "message": "there are too many faults to list"}]
        faults = "; ".join(f"{error['path']}: {error['message']}" for error in errors[:3])
        raise Problem("payload_invalid", f"The payload does not fit the capability's schema. {faults}.", errors=errors)

    def _is_quick(self, sent: bytes) -> bool:
        return len(sent) <= self._quick_bytes and not _LARGE_EXPONENT.search(sent)

    def _unusable(self, cause: str) -> Problem:
        hint = "References must stay within the schema."
        return Problem("invalid_request", f"`{self._field}` is not a usable JSON Schema: {cause}. {hint}")
