"""A remote server's tools or skills as capabilities."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from dispatch.rules.contracts import Contract
from dispatch.rules.external import Inspection
from dispatch.rules.problems import Problem
from dispatch.rules.requests import Definition
from dispatch.rules.task import Request

# In a protocol's metadata: a task's further fields on the way in, and its state or ids on the way out.
TASK_KEY = "agent-reach/task"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NOT_IN_NAMES = re.compile(r"[\x00-\x1f\x7f/@*]")
_MOST = 1000


class Offered(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any] | None = None
    tags: Iterable[str] = ()


def inspection(offers: list[Offered], **details: Any) -> Inspection:
    """A server's word that a tool only reads is not taken, because a wrong one would repeat an effect."""
    if not 0 < len(offers) <= _MOST:
        raise Problem(
            "invalid_request", f"The server lists {len(offers)} tools or skills; an agent needs 1 to {_MOST}."
        )
    named: dict[str, Offered] = {}
    for offer in offers:
        name = _NOT_IN_NAMES.sub(".", offer.name)[:200] or "unnamed"
        if (other := named.setdefault(name, offer)).name != offer.name:
            raise Problem("invalid_request", f"The server's `{other.name}` and `{offer.name}` would both be `{name}`.")
    definitions = [
        Definition(
            name=name,
            description=offer.description.replace("\x00", "")[:4000] or None,
            input_schema=_usable(offer.schema),
            tags=[_CONTROL.sub(" ", tag)[:200] for tag in offer.tags if tag][:_MOST] or None,
            side_effect=True,
        )
        for name, offer in named.items()
    ]
    renamed = {name: offer.name for name, offer in named.items() if name != offer.name}
    return Inspection(definitions, details | {"names": renamed})


def about(request: Request) -> dict[str, Any]:
    """The metadata of a delivery."""
    return {TASK_KEY: {"task_id": request.task_id, "trace_id": request.trace_id}}


def remote_name(details: dict[str, Any], capability: str) -> str:
    return str(details.get("names", {}).get(capability, capability))


def _usable(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """A schema that we cannot apply, such as one with a remote reference, is left for the server to check."""
    with contextlib.suppress(Problem):
        Contract(schema or {})
        return schema
    return None
