"""The built-in `notify.send`: its contract, and the order in which channels are tried."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec
from msgspec import Meta

from dispatch.rules.requests import Definition

CAPABILITY = "notify.send"
AGENT_ID = "channels"

# One recipient: nothing that a service would read as a list, a path, a query or a header.
_ADDRESS = r"""^[^\s\x00-\x1f\x7f,;/\\?&%<>"()\[\]]+$"""
Address = Annotated[str, Meta(max_length=320, pattern=_ADDRESS + r"(?!\n)")]
_ADDRESS_SCHEMA = {"type": "string", "maxLength": 320, "pattern": _ADDRESS}

DEFINITION = Definition(
    name=CAPABILITY,
    description="Send a message to a person or group by chat, mail or SMS.",
    side_effect=True,
    input_schema={
        "type": "object",
        "properties": {
            "content": {"type": "string", "pattern": r"\S", "description": "The message, as plain text."},
            "title": {"type": "string", "maxLength": 200},
            "target": {
                **_ADDRESS_SCHEMA,
                "type": ["string", "object"],
                "additionalProperties": _ADDRESS_SCHEMA,
                "description": "One address, or an object with one for each channel's name.",
            },
            "channel": {"type": "string", "description": "The channel to try first."},
        },
        "required": ["content"],
    },
)


class Notification(msgspec.Struct):
    content: str
    title: str = ""
    target: Address | dict[str, Address] | None = None
    channel: str | None = None

    def address_on(self, channel: str) -> str | None:
        return self.target.get(channel) if isinstance(self.target, dict) else self.target


def in_order(names: Iterable[str], priority: Sequence[str], first: str | None = None) -> list[str]:
    """Channels that `priority` leaves out come last, by name."""
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys([first, *priority]))}
    return sorted(names, key=lambda name: (ranks.get(name, len(ranks)), name))
