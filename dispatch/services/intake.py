"""Checks a submission and has it stored."""

import json
import os
import time
from datetime import timedelta
from typing import Any

from audit.redaction import summarize
from dispatch.models import Principal
from dispatch.rules import documents, lanes
from dispatch.rules.access import SCOPE_FIELDS, within_tenant
from dispatch.rules.policy import Policy, RateLimit
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Submission
from dispatch.rules.task import Task
from dispatch.rules.values import MAX_BODY_BYTES, in_utc
from dispatch.services import blobs, discovery
from dispatch.services.authentication import record_denial
from dispatch.store import admission, clock, tally, tasks
from dispatch.store.admission import Admitted
from dispatch.store.arrivals import Arrival
from dispatch.store.index import index

_CHAIN_LIMITS = ("depth_exceeded", "storm_budget_exceeded")
_MAX_METADATA_BYTES = 64 * 1024


def new_id() -> str:
    """A version 7 UUID. Ids that rise with time keep the index's hot pages few."""
    clock_part, random_part = f"{time.time_ns() // 1_000_000:012x}", os.urandom(9).hex()
    return f"{clock_part[:8]}-{clock_part[8:]}-7{random_part[:3]}-a{random_part[3:6]}-{random_part[6:]}"


def id_from_key(principal: Principal, idempotency_key: str) -> str:
    """The `task_id` that an `Idempotency-Key` stands for."""
    digest = documents.digest([principal.name, idempotency_key])
    return f"{digest[:8]}-{digest[8:12]}-8{digest[13:16]}-a{digest[17:20]}-{digest[20:]}"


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
    payload = read_payload(sent)
    context, metadata = bytes(submission.context), bytes(submission.metadata)
    fields = [getattr(submission, name) for name in _PLAIN_FIELDS]
    extras = _optional_object(context, "context"), _optional_object(metadata, "metadata")
    fingerprint = documents.digest([fields, payload, extras])
    try:
        policy = await discovery.policy_for_caller(principal, submission.target_capability)
        arrival = _arrival(principal, submission, policy, sent.decode(), payload, fingerprint)
        arrival.trace_id = submission.trace_id or ambient_trace_id or new_id().replace("-", "")
        if extras[0] is not None:
            arrival.context = _checked_context(context)
        if extras[1] is not None:
            arrival.metadata = _within(metadata, _MAX_METADATA_BYTES, "too_large", "metadata").decode()
        if submission.source is not None:
            await discovery.check_source(principal, submission.source)
        if submission.parent_task_id is not None:
            _adopt(arrival, await _parent(principal, submission.parent_task_id))
        check_payload(arrival.target_capability, arrival.target_version, arrival.tenant, sent, payload)
        if b"blob_" in sent or b"blob_" in context:
            arrival.blobs = await blobs.readable_in(principal, sent + context)
        _set_dedupe(arrival, policy, payload)
    except Problem:
        # What was accepted before must come back, though the rules have changed since: a 4xx says "not stored".
        first = await tasks.find(submission.task_id) if submission.task_id else None
        if isinstance(repeat := admission.repeat_of(first, principal.name, fingerprint), Admitted):
            return repeat
        raise
    place(arrival)
    return arrival


_PLAIN_FIELDS = [name for name in Submission.__struct_fields__ if name not in ("payload", "context", "metadata")]


def read_payload(sent: bytes) -> dict[str, Any]:
    return documents.read_object(_within(sent, MAX_BODY_BYTES, "too_large", "payload"), "payload")


def check_payload(
    capability: str, version: str | None, tenant: str | None, sent: bytes, payload: dict[str, Any]
) -> None:
    if tenant is not None and any(field in payload for field in SCOPE_FIELDS):
        # Read as pairs: of two equal keys, an agent's parser may take the one that ours drops.
        for field, value in json.loads(sent, object_pairs_hook=list):
            if field in SCOPE_FIELDS and value is not None and not within_tenant(tenant, value):
                mend = f"must be `{tenant}`, or begin with `{tenant}:` or `{tenant}/`"
                raise Problem("out_of_scope", f"`payload.{field}` {mend}.")
    if (contract := index.contract(capability, version)) is not None:
        contract.check(payload)


def place(arrival: Arrival) -> None:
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
        task_id=submission.task_id or new_id(),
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


async def _parent(principal: Principal, task_id: str) -> Task:
    found = await tasks.find(task_id)
    if found is None or not (principal.admin or found.task.involves(principal.name)):
        raise Problem("not_found", "`parent_task_id` is no task that this principal submitted or serves.")
    if found.task.state.status == "cancelled":
        raise Problem("parent_cancelled", "The parent task was cancelled, so no more work may start under it.")
    return found.task


def _adopt(arrival: Arrival, parent: Task) -> None:
    above = parent.request
    if above.depth >= index.settings.max_depth:
        limit = f"The chain is already {above.depth} tasks deep ({' → '.join(above.path[-4:])})"
        raise Problem("depth_exceeded", f"{limit}; look for a loop, or raise `max_depth`.")
    arrival.parent_task_id, arrival.root_task_id = above.task_id, above.root_task_id or above.task_id
    arrival.trace_id, arrival.tenant = above.trace_id, arrival.tenant or above.tenant
    arrival.depth, arrival.path = above.depth + 1, [*above.path, parent.state.agent_id or above.source]


def _optional_object(sent: bytes, field: str) -> dict[str, Any] | None:
    return None if sent in (b"", b"null") else documents.read_object(sent, field)


def _checked_context(sent: bytes) -> str:
    if not index.settings.context_enabled:
        raise Problem("invalid_request", "`context` is switched off here (`context_enabled`); use the payload.")
    return _within(sent, index.settings.context_max_kb * 1024, "context_too_large", "context").decode()


def _within(sent: bytes, limit: int, code: str, field: str) -> bytes:
    if len(sent) > limit:
        mend = "upload large values to /api/v1/blobs and send their ids"
        raise Problem(code, f"`{field}` is {len(sent)} bytes, and the limit is {limit}; {mend}.", limit=limit)
    return sent
