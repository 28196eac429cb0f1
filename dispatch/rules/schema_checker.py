"""Checks payloads in a process of its own, which the kernel ends if a check takes too much time or memory.

The library cannot be interrupted, and collects every error with a copy of its value before it yields the first. So one
bad payload could stall a web process or exhaust its memory. This file is also that process's program.
"""

import contextlib
import functools
import itertools
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import jsonschema_rs
import msgspec
from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind

VERDICT_SECONDS = 1  # of CPU time, as is the next
FAULTS_SECONDS = 0.25
MEMORY_BYTES = 512 * 1024 * 1024
MAX_FAULTS = 20
UNUSABLE = (ValueError, jsonschema_rs.ReferencingError)


class Report(msgspec.Struct):
    """As much as was found within the limits."""

    unusable: str | None = None  # what is wrong with the schema
    fits: bool | None = None
    faults: list[dict[str, str]] = []
    complete: bool = False


def compiled(schema: Any, patterns: jsonschema_rs.RegexOptions | jsonschema_rs.FancyRegexOptions) -> Any:
    """Agents write schemas, so nothing is fetched."""
    return jsonschema_rs.validator_for(schema, offline=True, mask="the value", pattern_options=patterns)


class Checker:
    """The process starts on first use, and ends with ours."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = threading.Lock()

    def ask(self, schema: bytes, payload: bytes, with_faults: bool) -> Report:
        """Blocks. Both are JSON on one line."""
        with self._turn:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            assert self._process.stdin and self._process.stdout
            report = Report()
            with contextlib.suppress(BrokenPipeError, msgspec.DecodeError):
                self._process.stdin.write(b"%d\n%b\n%b\n" % (with_faults, schema, payload))
                self._process.stdin.flush()
                while not report.complete:
                    report = msgspec.json.decode(self._process.stdout.readline(), type=Report)
            if not report.complete:
                self._process.communicate()
            return report


def _serve() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    lines = sys.stdin.buffer
    for with_faults, schema, payload in zip(lines, lines, lines, strict=True):
        for report in _reports(schema, payload, bool(int(with_faults))):
            sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
            sys.stdout.buffer.flush()
        signal.setitimer(signal.ITIMER_PROF, 0)


def _reports(schema: bytes, sent: bytes, with_faults: bool) -> Iterator[Report]:
    """Each says more than the one before, and is sent before the next is risked."""
    signal.setitimer(signal.ITIMER_PROF, VERDICT_SECONDS)
    try:
        validator = _validator(schema)
    except UNUSABLE as error:
        yield Report(unusable=str(error).partition("\n")[0][:300], complete=True)
        return
    payload = msgspec.json.Decoder(float_hook=Decimal).decode(sent)
    fits = validator.is_valid(payload)
    yield Report(fits=fits, complete=fits or not with_faults)
    if with_faults and not fits:
        signal.setitimer(signal.ITIMER_PROF, FAULTS_SECONDS)
        try:
            validator.validate(payload)
        except ValidationError as first:
            yield Report(fits=False, faults=_faults([first]))
        yield Report(fits=False, faults=_faults(validator.iter_errors(payload)), complete=True)


@functools.lru_cache(maxsize=64)
def _validator(schema: bytes) -> Any:
    return compiled(msgspec.json.decode(schema), jsonschema_rs.FancyRegexOptions())


def _faults(errors: Iterable[ValidationError]) -> list[dict[str, str]]:
    shown = itertools.islice(_innermost(errors), MAX_FAULTS)
    return [{"path": _path(error)[:300], "message": error.message[:300]} for error in shown]


def _innermost(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Where only one alternative has the value's type, as with an optional object, its errors say more."""
    for error in errors:
        alternatives = error.kind.context if isinstance(error.kind, (Kind.AnyOf, Kind.OneOfNotValid)) else []
        meant = [
            own
            for own in alternatives
            if not any(isinstance(one.kind, Kind.Type) and one.instance_path == error.instance_path for one in own)
        ]
        yield from _innermost(meant[0]) if len(meant) == 1 and meant[0] else [error]


def _path(error: ValidationError) -> str:
    steps = list(error.instance_path)
    if isinstance(error.kind, Kind.Required):
        steps.append(error.kind.property)
    return "payload" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)


if __name__ == "__main__":
    _serve()
