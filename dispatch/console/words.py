"""What the console calls each status, reason and outcome, and the tone of its badge."""

from typing import Any

from django.utils.translation import gettext_lazy as _

_BY_TONE: dict[str, dict[str, Any]] = {
    "good": {"succeeded": _("Succeeded"), "healthy": _("Healthy")},
    "info": {"running": _("Running"), "accepted": _("Accepted"), "needs_approval": _("Needs approval")},
    "warn": {
        "retry": _("Retrying"),
        "manual": _("Needs a person"),
        "suspect": _("Suspect"),
        "refused": _("Refused"),
        "errored": _("Errored"),
        "paused": _("Paused"),
        "no_agent": _("No agent"),
        "attempts_exhausted": _("Attempts exhausted"),
        "no_free_slot": _("No free slot"),
        "resting": _("Asked for a pause"),
    },
    "bad": {
        "failed": _("Failed"),
        "dead": _("Dead"),
        "rejected": _("Rejected"),
        "unknown": _("Unknown"),
        "outcome_unknown": _("Outcome unknown"),
        "deadline_exceeded": _("Deadline passed"),
        "breaker_open": _("Breaker open"),
        "fruitless": _("Finishes nothing"),
    },
    "": {
        "pending": _("Pending"),
        "cancelled": _("Cancelled"),
        "drained": _("Drained"),
        "standby": _("Standby"),
        "not_claiming": _("Not claiming"),
        "not_allowed": _("Not allowed"),
        "other_tenant": _("Other tenant"),
        "other_version": _("Other version"),
        "pinned_elsewhere": _("Pinned elsewhere"),
        "waiting": _("Waiting"),
        "scheduled": _("Scheduled"),
        "backoff": _("Backoff"),
        "held": _("Held"),
        "denied": _("Denied"),
        "failed_by_operator": _("Failed by an operator"),
        "completed_by_operator": _("Answered by hand"),
        "result_not_kept": _("Result not kept"),
        "finished": _("Finished"),
        "stopped": _("Stopped"),
        "viewer": _("Viewer"),
        "operator": _("Operator"),
        "admin": _("Admin"),
        "skill_match": _("Skill match"),
        "affinity": _("Affinity"),
        "availability": _("Availability"),
        "reliability": _("Reliability"),
    },
}
_WORDS = {code: (text, tone) for tone, words in _BY_TONE.items() for code, text in words.items()}


def word(code: str) -> str:
    return str(_WORDS[code][0]) if code in _WORDS else code


def tone(code: str) -> str:
    return _WORDS[code][1] if code in _WORDS else ""
