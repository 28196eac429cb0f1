"""A plain HTTP tool: a POST of the bare payload, with the stored credentials."""

import msgspec

from dispatch.models import Agent
from dispatch.rules.external import SuccessRule, judged
from dispatch.rules.outcomes import Outcome
from dispatch.transports import client
from dispatch.transports.credentials import scrubbed
from dispatch.transports.delivery import Delivery
from dispatch.transports.http import common_headers
from dispatch.transports.posting import post


async def deliver(delivery: Delivery) -> Outcome:
    agent, body = delivery.agent, delivery.task.request.payload.encode()
    outcome = await post(delivery, body, common_headers(delivery), agent.credentials, receipts=False)
    if outcome.kind == "succeeded" and (rule := agent.options.get("success")):
        outcome = judged(outcome, msgspec.convert(rule, SuccessRule))
    outcome.error = outcome.error and scrubbed(outcome.error, agent.credentials)
    return outcome


async def probe(agent: Agent) -> None:
    """Only connects, since any request to a tool might have an effect."""
    if not await client.is_reachable(agent.endpoint or ""):
        raise ConnectionError("No connection could be made.")
