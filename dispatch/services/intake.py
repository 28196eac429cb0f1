"""Checks a submission and has it stored."""

from datetime import timedelta
from operator import attrgetter
from typing import Any

from audit.redaction import summarize
from dispatch.models import Principal
from dispatch.rules import documents, ids, lanes
from dispatch.rules.policy import Policy, RateLimit
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Submission
from dispatch.rules.values import in_utc
from dispatch.services import blobs, chains, discovery, payloads
from dispatch.services.authentication import record_denial
from dispatch.store import admission, clock, tally, tasks
from dispatch.store.admission import Admitted
from dispatch.store.arrivals import Arrival

_CHAIN_LIMITS = ("depth_exceeded", "storm_budget_exceeded")
_plain_fields = attrgetter(
    *(name for name in Submission.__struct_fields__ if name not in ("payload", "context", "metadata"))
)


def id_from_key(principal: Principal, idempotency_key: str) -> str:
    """The `task_id` that an `Idempotency-Key` stands for."""
    return ids.derived_id(principal.name, idempotency_key)


async def submit(principal: Principal, submission: Submission, ambient_trace_id: str | None = None) -> Admitted:
    """Returns once the task is committed. `ambient_trace_id` is from a `traceparent`, and no part of the request."""
    try:
        arrival = await prepare(principal, submission, ambient_trace_id)
        if isinstance(arrival, Admitted):
            return arrival
        return await admission.admit(arrival, arrival.bytes)
    except Problem as problem:
        if problem.code in _CHAIN_LIMITS:
            tally.add("chain_refused", submission.target_capability, problem.code)
        if problem.status == 403 or problem.code in _CHAIN_LIMITS:
            await record_denial(principal, problem, submission.target_capability)
        raise


async def prepare(
    principal: Principal, submission: Submission, ambient_trace_id: str | None = None
) -> Arrival | Admitted:
    sent = bytes(submission.payload)
    payload = payloads.read_payload(sent)
    context, metadata = bytes(submission.context), bytes(submission.metadata)
    extras = payloads.read_optional(context, "context"), payloads.read_optional(metadata, "metadata")
    fingerprint = documents.digest([_plain_fields(submission), payload, extras])
    try:
        policy = await discovery.policy_for_caller(principal, submission.target_capability)
        arrival = _arrival(principal, submission, policy, sent.decode(), payload, fingerprint)
        arrival.trace_id = submission.trace_id or ambient_trace_id or ids.trace_id()
        if extras[0] is not None:
            arrival.context = payloads.checked_context(context)
        if extras[1] is not None:
            arrival.metadata = payloads.checked_metadata(metadata)
        if submission.source is not None:
            await discovery.check_source(principal, submission.source)
        if submission.parent_task_id is not None:
            await chains.adopt(principal, arrival, submission.parent_task_id, submission.source is not None)
        payloads.check_scope(arrival.tenant, sent, payload)
        await payloads.check_contract(principal, arrival.target_capability, arrival.target_version, payload)
        if b"blob_" in sent or b"blob_" in context:
            arrival.blobs = await blobs.readable_in(principal, sent + context)
        _set_dedupe(arrival, policy, payload)
    except Problem:
        # What was accepted before must come back, though the rules have changed since: a 4xx says "not stored".
        first = await tasks.find(submission.task_id) if submission.task_id else None
        if isinstance(repeat := admission.repeat_of(first, principal.name, fingerprint), Admitted):
            return repeat
        raise
    _place(arrival)
    return arrival


def _place(arrival: Arrival) -> None:
    """Works out the lane, once the tenant is settled."""
    lane = lanes.Lane(
        arrival.target_capability, arrival.target_version, arrival.tenant, None, arrival.priority, arrival.principal
    )
    (arrival.lane, arrival.route), arrival.bytes = lanes.stored_lane(lane), arrival.size


def _arrival(
    principal: Principal, submission: Submission, policy: Policy, sent: str, payload: dict[str, Any], fingerprint: str
) -> Arrival:
    now = clock.now()
    arrival = Arrival(
        task_id=submission.task_id or ids.task_id(),
        principal=principal.name,
        tenant=principal.tenant,
        source=submission.source or principal.name,
        target_capability=submission.target_capability,
        target_version=submission.version or policy.default_version,
        payload=sent,
        skills=submission.skills,
        priority=submission.priority,
        run_at=in_utc(submission.run_at, "run_at"),
        deadline=in_utc(submission.deadline, "deadline"),
        business_key=submission.business_key,
        trace_id="",
        depth=0,
        created_at=now,
        fingerprint=fingerprint,
        summary=summarize(payload, policy.redact),
        status="pending",
        submit_limit=RateLimit(**principal.submit_limit) if principal.submit_limit else None,
    )
    if arrival.run_at is not None and arrival.run_at > now:
        if arrival.deadline is not None and arrival.deadline <= arrival.run_at:
            raise Problem("invalid_request", "`deadline` must be later than `run_at`.")
        arrival.due_at, arrival.reason = arrival.run_at, "scheduled"
    if policy.requires_approval:
        arrival.status, arrival.reason = "manual", "needs_approval"
    return arrival


def _set_dedupe(arrival: Arrival, policy: Policy, payload: dict[str, Any]) -> None:
    if arrival.business_key is None:
        if policy.require_business_key:
            raise Problem("invalid_request", f"`{arrival.target_capability}` requires a `business_key`.")
        return
    if policy.dedupe_fields is not None:
        payload = {field: payload[field] for field in policy.dedupe_fields if field in payload}
    scope = ["tenant", arrival.tenant] if arrival.tenant else ["principal", arrival.principal]
    arrival.dedupe_digest = documents.digest([scope, arrival.target_capability, arrival.business_key, payload])
    arrival.dedupe_after = arrival.created_at - timedelta(seconds=policy.dedupe_window_seconds)
