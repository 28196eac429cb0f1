"""Agents that an admin adds: they send no heartbeat and know nothing of us."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from dispatch.rules import documents
from dispatch.rules.outcomes import Outcome
from dispatch.rules.requests import Definition, Profile, Url
from dispatch.rules.values import Label, Name, Skill, Strict

KINDS = ("tool", "mcp", "a2a")
Scalar = bool | int | float | str | None
_ABSENT = object()


class SuccessRule(Strict, kw_only=True):
    """For an API that answers 200 to a failure. `field` is a dotted path in its JSON reply."""

    field: Label
    equals: Scalar | list[Scalar]


class Options(Strict, kw_only=True, omit_defaults=True):
    success: SuccessRule | None = None
    probe: Annotated[bool | Url, Meta(description="True for the kind's own check, or a URL to GET.")] = False


class ExternalAgent(Profile, kw_only=True):
    """`credentials` are HTTP headers; left out, the stored ones stay. An `owner` confines it to that one's tenant."""

    kind: Literal["tool", "mcp", "a2a"] = "tool"
    endpoint: Url
    skills: Annotated[list[Skill], Meta(max_length=1000)] = []
    owner: Name | None = None
    credentials: dict[str, str] | UnsetType | None = UNSET
    options: Options = msgspec.field(default_factory=Options)


class Inspection(msgspec.Struct):
    """What a server says that it offers. `details` are for its transport, which finds them in `options["details"]`."""

    definitions: list[Definition]
    details: dict[str, Any] = {}


def judged(outcome: Outcome, rule: SuccessRule) -> Outcome:
    """A successful reply, held to the rule. One without the field proves neither success nor failure."""
    value: Any = documents.decode(outcome.result or "null")
    for step in rule.field.split("."):
        if isinstance(value, list):
            value = {str(position): item for position, item in enumerate(value)}
        value = value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
    if value is _ABSENT:
        return Outcome("unknown", outcome.status, error=f"The reply has no `{rule.field}`: {outcome.result}")
    wanted = documents.decode(documents.encode(rule.equals if isinstance(rule.equals, list) else [rule.equals]))
    # Python holds `False == 0`, and an API's `"code": false` is not its `"code": 0`.
    if any(value == one and isinstance(value, bool) == isinstance(one, bool) for one in wanted):
        return outcome
    return Outcome("rejected", outcome.status, error=outcome.result)
