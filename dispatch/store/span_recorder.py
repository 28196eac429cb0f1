"""Spans for task, attempt and delivery.

A task may start in one process and end days later in another, so no span is held open:
each is made whole, from stored times, by the process that ends it.
"""

import os
import threading
from datetime import UTC, datetime
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from dispatch.rules.task import Attempt, Change, Request
from dispatch.rules.tracing import delivery_span_id, span_id, w3c_trace_id

_GOOD = ("succeeded", "accepted", "cancelled")


class _NextIds(threading.local, IdGenerator):
    """The SDK takes a span's ids only from a generator."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


class SpanRecorder:
    def __init__(self) -> None:
        self._ids = _NextIds()
        resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME", "agent-reach")})
        provider = TracerProvider(ALWAYS_ON, resource, id_generator=self._ids)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = provider.get_tracer("dispatch")
        self._sampler = TracerProvider(shutdown_on_exit=False).sampler  # the one that the environment names

    def samples(self, trace_id: str) -> bool:
        """The same in every process. The id is hashed, since a UUID's fixed bits would defeat a ratio."""
        return self._sampler.should_sample(Context(), int(span_id(trace_id), 16), "").decision.is_sampled()

    def record(self, change: Change) -> None:
        request, state = change.task.request, change.state
        if not self.samples(request.trace_id):
            return
        self._ids.trace_id = int(w3c_trace_id(request.trace_id), 16)
        if change.attempt:
            self._record_attempt(change, change.attempt)
        if state.finished_at and not change.task.state.finished_at:
            self._span(
                f"task {request.target_capability}",
                request,
                ids=(span_id(request.task_id), request.parent_task_id and span_id(request.parent_task_id)),
                times=(request.created_at, state.finished_at),
                kind=trace.SpanKind.CONSUMER,
                outcome=state.status,
                reason=state.reason,
                capability=state.capability,
                retry_count=state.retry_count,
            )

    def _record_attempt(self, change: Change, attempt: Attempt) -> None:
        request, earlier = change.task.request, change.task.attempt(attempt.attempt_id)
        facts: dict[str, Any] = {
            "outcome": attempt.outcome,
            "capability": attempt.capability,
            "agent_id": attempt.agent_id,
            "attempt_id": attempt.attempt_id,
            "agent_status": attempt.agent_status,
        }
        times = (attempt.started_at, attempt.finished_at or datetime.now(UTC))
        own_id = span_id(attempt.attempt_id)
        if attempt.outcome and not (earlier and earlier.outcome):
            ids = (delivery_span_id(attempt.attempt_id), own_id)
            self._span(f"delivery {attempt.agent_id}", request, ids, times, trace.SpanKind.CLIENT, **facts)
        if attempt.finished_at and not (earlier and earlier.finished_at):
            ids = (own_id, span_id(request.task_id))
            self._span(f"attempt {attempt.capability}", request, ids, times, trace.SpanKind.INTERNAL, **facts)

    def _span(
        self,
        name: str,
        request: Request,
        ids: tuple[str, str | None],
        times: tuple[datetime, datetime],
        kind: trace.SpanKind,
        **facts: Any,
    ) -> None:
        own_id, parent_id = ids
        start, end = (int(moment.timestamp() * 1e6) * 1000 for moment in times)
        self._ids.span_id = int(own_id, 16)
        parent = trace.SpanContext(
            self._ids.trace_id, int(parent_id or "0", 16), False, trace.TraceFlags(trace.TraceFlags.SAMPLED)
        )
        facts |= {field: getattr(request, field) for field in ("task_id", "trace_id", "principal", "tenant")}
        attributes = {f"reach.{field}": value for field, value in facts.items() if value is not None}
        context = trace.set_span_in_context(trace.NonRecordingSpan(parent))
        span = self._tracer.start_span(name, context, kind, attributes, start_time=start)
        if facts["outcome"] not in _GOOD:
            span.set_status(trace.StatusCode.ERROR, facts["outcome"])
        span.end(end)
