"""A plain HTTP tool: a POST of the bare payload, with the stored credentials."""

import msgspec

from dispatch.models import Agent
from dispatch.rules.external import SuccessRule, judged
from dispatch.rules.outcomes import Outcome
from dispatch.transports import client
from dispatch.transports.credentials import scrubbed
from dispatch.transports.delivery import Delivery
from dispatch.transports.http import common_headers


async def deliver(delivery: Delivery) -> Outcome:
    agent = delivery.agent
    headers = common_headers(delivery) | (agent.credentials or {})
    outcome = await client.post(delivery, delivery.task.request.payload.encode(), headers, receipts=False)
    if outcome.kind == "succeeded" and (rule := agent.options.get("success")):
        outcome = judged(outcome, msgspec.convert(rule, SuccessRule))
    outcome.error = outcome.error and scrubbed(outcome.error, agent.credentials)
    return outcome


async def probe(agent: Agent) -> None:
    """Only connects, since any request to a tool might have an effect."""
    if not await client.is_reachable(agent.endpoint or ""):
        raise ConnectionError("No connection could be made.")
