from typing import Literal, NamedTuple

from dispatch.rules.outcomes import Outcome

TAKEN = ("succeeded", "accepted")
NOT_EXECUTED = ("refused", "errored", "rejected")


class Finding(NamedTuple):
    level: Literal["ok", "unclear", "fault"]
    check: str
    text: str


def told(outcome: Outcome) -> str:
    """What the agent answered and how the service would read it. The agent's text is escaped for a terminal."""
    said = outcome.error or outcome.result
    answer = f"HTTP {outcome.status}" if outcome.status else "no reply"
    return f"{answer} ({outcome.kind})" + (f" {said[:160]!r}" if said and said != answer else "")
