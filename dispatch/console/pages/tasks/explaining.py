"""One plain sentence on why a task waits, or ended as it did. It never quotes an agent, so a viewer may read it."""

from django.utils.translation import gettext_lazy as _

from dispatch.console.tags import duration
from dispatch.rules.task import Task
from dispatch.store import clock

_SENTENCES = {
    "queued": _("It is due and an agent is free, so it waits only for its turn or for a worker."),
    "scheduled": _("It is scheduled, and will be due in %(due)s."),
    "backoff": _("The attempt on %(agent)s failed, so it backs off and is tried again in %(due)s."),
    "held": _("It is held for another %(due)s, until the earlier delivery can no longer start."),
    "paused": _("%(capability)s is paused, so it waits until someone resumes that capability."),
    "waiting_for_agent": _("No live agent can take %(capability)s just now, so it waits for one."),
    "agents_busy": _("Every agent that offers %(capability)s is busy, so it waits for a free slot."),
    "concurrency_limit": _("%(capability)s is at its concurrency limit, so it waits for a running task to end."),
    "rate_limited": _("%(capability)s has a rate limit, so it waits for its turn."),
    "offered": _("It is offered to %(agent)s, which has not collected it yet."),
    "delivering": _("It has been sent to %(agent)s, which has not answered yet."),
    "awaiting_receipt": _("%(agent)s has accepted it, and has not reported the outcome yet."),
    "no_agent": _("No agent could take %(capability)s in time, so it waits for one to return, or for a person."),
    "attempts_exhausted": _("Every allowed attempt failed, so it waits for a person."),
    "outcome_unknown": _("%(agent)s gave no clear answer and may have carried it out, so a person must find out."),
    "needs_approval": _("%(capability)s needs approval, so it waits for a person to approve or deny it."),
    "rejected": _("%(agent)s rejected it, and a rejection is not retried."),
    "deadline_exceeded": _("Its deadline passed before it could be delivered."),
    "not_allowed": _("Its caller may no longer call %(capability)s."),
    "denied": _("An operator denied it."),
    "cancelled": _("It was cancelled."),
    "failed_by_operator": _("An operator marked it as failed."),
    "completed_by_operator": _("An operator answered it by hand."),
    "succeeded": _("%(agent)s carried it out."),
    "result_not_kept": _("%(agent)s carried it out, but its result could not be kept."),
}
_GAVE_UP = {
    "no_agent": _("No agent could take %(capability)s in time."),
    "attempts_exhausted": _("Every allowed attempt failed."),
}


def explain(task: Task, reason: str | None) -> str:
    """`reason` is from `task_views.reason`."""
    state = task.state
    sentences = _SENTENCES | _GAVE_UP if state.status == "failed" else _SENTENCES
    due = duration(state.due_at - clock.now() if state.due_at else None)
    agent = (state.pinned_agent if state.effect_possible else None) or state.agent_id
    return str(sentences.get(reason or state.status, "")) % {"agent": agent, "capability": state.capability, "due": due}
