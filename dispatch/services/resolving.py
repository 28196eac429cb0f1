"""Operators' actions on tasks."""

import msgspec

from audit.recording import detail_text
from audit.redaction import summarize
from dispatch.models import Principal
from dispatch.rules import documents, ids, operator
from dispatch.rules.operator import Resolution
from dispatch.rules.problems import Problem
from dispatch.rules.requests import ABSENT, Submission
from dispatch.rules.task import Change, Task
from dispatch.services import discovery, intake, payloads
from dispatch.store import admission, clock, transitions
from dispatch.store.admission import Admitted
from dispatch.store.index import index


async def resolve(actor: str, task: Task, resolution: Resolution) -> Task:
    """Returns the task; for `replay`, the new one. The caller has checked that `actor` is an operator."""
    resolution.check()
    if resolution.action == "replay":
        return await _replay(actor, task, resolution)
    resolution.result = operator.checked_result(resolution.result)
    if resolution.action == "retry" and task.state.status == "manual":
        await _check_retry(task, resolution)

    def decide(current: Task) -> Change:
        change = operator.resolve(current, resolution, actor, index, clock.now())
        if change.payload is not None and change.detail is not None:
            redact = index.policy(current.state.capability).redact
            for side, text in (("before", current.request.payload), ("after", change.payload)):
                change.detail[side] = summarize(documents.decode(text), redact)
        return change

    return await transitions.transact(task, decide, len(resolution.payload) + len(resolution.result))


async def _check_retry(task: Task, resolution: Resolution) -> None:
    """An operator can do nothing for a caller that the caller could not have asked for."""
    capability = resolution.target_capability or task.state.capability
    policy = await discovery.policy_for_caller(_caller(task), capability)
    version = task.state.version if capability == task.state.capability else policy.default_version
    sent = bytes(resolution.payload) or task.request.payload.encode()
    payload = payloads.read_payload(sent)
    payloads.check_scope(task.request.tenant, sent, payload)
    await payloads.check_contract(_caller(task), capability, version, payload)
    if resolution.agent_id is not None and resolution.agent_id not in index.providers.get(capability, {}):
        raise Problem("invalid_request", f"`agent_id`: `{resolution.agent_id}` does not offer `{capability}`.")


async def _replay(actor: str, task: Task, resolution: Resolution) -> Task:
    request, state = task.request, task.state
    if state.status not in ("failed", "cancelled"):
        raise Problem("wrong_state", f"The task is {state.status}; only a failed or cancelled one can be replayed.")
    held_until = operator.hold_until(task, resolution)
    submission = Submission(
        task_id=ids.derived_id("", "replay", request.task_id),  # so that two operators cannot both replay it
        target_capability=request.target_capability,
        version=request.target_version,
        payload=msgspec.Raw(request.payload),
        context=documents.raw(request.context) or ABSENT,
        metadata=documents.raw(request.metadata) or ABSENT,
        business_key=request.business_key,
        trace_id=request.trace_id,
        skills=request.skills,
        priority=request.priority,
    )
    caller = _caller(task)
    acting = Principal(name=caller.name, admin=caller.admin, call=caller.call, tenant=request.tenant)
    new = await intake.prepare(acting, submission)
    if not isinstance(new, Admitted):
        new.source, new.replay_of, new.actor = request.source, request.task_id, actor
        new.parent_task_id, new.root_task_id = request.parent_task_id, request.root_task_id
        new.depth, new.path = request.depth, request.path
        new.detail = detail_text(
            {"replay_of": request.task_id, "note": resolution.note, "confirmed": resolution.confirm_not_executed}
        )
        if held_until is not None and held_until > new.created_at:
            new.due_at, new.reason = held_until, new.reason or "held"
        new = await admission.admit(new, new.bytes)
    if not new.created:
        other = new.task.request.task_id
        raise Problem("wrong_state", f"Task `{other}` has already taken over this work.", task_id=other)
    return new.task


def _caller(task: Task) -> Principal:
    if (caller := index.principals.get(task.request.principal)) is None:
        raise Problem("not_allowed", f"The task's principal `{task.request.principal}` no longer exists.")
    return caller
