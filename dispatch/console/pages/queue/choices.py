"""What an operator can choose to do, with one task or with many."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from dispatch.models import BulkJob
from dispatch.rules import documents
from dispatch.rules.problems import Problem


class Choice(NamedTuple):
    key: str
    action: str
    label: Any
    help: Any
    done: Any
    danger: bool = False


CHOICES = {
    choice.key: choice
    for choice in (
        Choice("retry", "retry", _("Retry"), _("Starts a new round of attempts."), _("The task will be retried.")),
        Choice(
            "edit",
            "retry",
            _("Edit payload"),
            _("Retries with a new payload, which is checked against the schema."),
            _("The task will be retried with the new payload."),
        ),
        Choice(
            "reroute",
            "retry",
            _("Reroute"),
            _("Retries under another capability that the caller may call, or on one chosen agent."),
            _("The task is rerouted."),
        ),
        Choice(
            "complete",
            "complete",
            _("Answer by hand"),
            _("The caller gets your result as a success. No agent is called."),
            _("The task is answered."),
        ),
        Choice("approve", "approve", _("Approve"), _("Lets an agent carry it out."), _("The task is approved.")),
        Choice(
            "deny", "deny", _("Deny"), _("The caller gets a failure, with your note."), _("The task is denied."), True
        ),
        Choice(
            "fail", "fail", _("Fail"), _("The caller gets a failure, with your note."), _("The task has failed."), True
        ),
        Choice("claim", "claim", _("Claim"), _("Keeps others from acting on it."), _("The task is yours.")),
        Choice("release", "release", _("Release"), _("Lets anyone act on it."), _("The task is released.")),
        Choice(
            "replay", "replay", _("Replay"), _("Submits the same request as a new task."), _("This is the new task.")
        ),
        Choice(
            "cancel",
            "cancel",
            _("Cancel"),
            _("Stops further attempts. An agent that is already at work may still finish."),
            _("The task is cancelled."),
            True,
        ),
    )
}


def chosen(sent: QueryDict, offered: tuple[str, ...] = tuple(CHOICES)) -> Choice:
    """The first that is offered, unless the request names another."""
    key = sent.get("choice", "")
    return CHOICES[key if key in offered else offered[0]]


def labelled(jobs: Iterable[BulkJob]) -> list[tuple[BulkJob, Any]]:
    return [(job, CHOICES[job.action].label) for job in jobs]


def read_fields(sent: QueryDict) -> dict[str, Any]:
    """A sent form, as the API's body would have it."""
    if (choice := CHOICES.get(sent.get("choice", ""))) is None:
        raise Problem("invalid_request", str(_("Choose an action.")))
    fields: dict[str, Any] = {"action": choice.action, "note": sent.get("note", "").replace("\r\n", "\n").strip()}
    if choice.key == "reroute":
        route = {name: sent[name] for name in ("agent_id", "target_capability") if sent.get(name)}
        if not route:
            raise Problem("invalid_request", str(_("Name a capability or an agent.")))
        fields |= route
    elif choice.key in ("edit", "complete"):
        name = "payload" if choice.key == "edit" else "result"
        fields[name] = _compact_json(sent.get(name, ""))
    return fields


def _compact_json(text: str) -> msgspec.Raw:
    """Only white space goes, so numbers and key order stay as they were typed."""
    try:
        return msgspec.Raw(msgspec.json.format(text.encode(), indent=-1))
    except documents.UNREADABLE as error:
        raise Problem("invalid_json", _("This is not valid JSON: %(error)s") % {"error": error}) from None
