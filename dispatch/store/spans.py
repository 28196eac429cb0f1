"""The switch for OpenTelemetry, whose libraries are loaded only when a collector is configured."""

import functools
import logging
import os
from collections.abc import Callable, Iterable

from dispatch.rules.task import Change

log = logging.getLogger(__name__)


@functools.cache
def _recorder() -> Callable[[Change], None] | None:
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    try:
        from dispatch.store.span_recorder import SpanRecorder

        return SpanRecorder().record
    except Exception:
        log.exception("No spans will be sent. Check the OTEL_ variables, and that the `otel` extra is installed.")
        return None


def export(changes: Iterable[Change]) -> None:
    """Queues the spans that these committed changes end. A thread sends them, so a slow collector delays no task."""
    if record := _recorder():
        for change in changes:
            record(change)
