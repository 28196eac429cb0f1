"""A support desk and some summarisers. They stand in for models with a few rules and a pause."""

import asyncio
import random
import re

from reach_site.demo.agent import Agent, Failure
from reach_site.demo.capabilities import ANALYSE, EXTRACT, KEYWORDS, NOTIFY, REFUND, SUMMARISE, TICKET
from reach_site.demo.client import Json

INTENTS = {"damaged": "broken|cracked|坏", "late": "late|not arrived|还没到", "billing": "charged|invoice"}


async def think(seconds: float) -> None:
    await asyncio.sleep(seconds * random.lognormvariate(0, 0.4))


async def analyse_intent(agent: Agent, delivery: Json) -> Json:
    await think(0.12)
    message, order = delivery["payload"]["message"], delivery["payload"]["order"]
    intent = next((intent for intent, signs in INTENTS.items() if re.search(signs, message)), "question")
    if intent == "question":
        return {"intent": intent}
    # The business key makes a repeated analysis open one ticket, not two.
    ticket = await agent.hand_on(delivery, "ticket.create", {"order": order, "intent": intent}, business_key=order)
    return {"intent": intent, "ticket_task": ticket}


async def create_ticket(agent: Agent, delivery: Json) -> Json:
    await think(0.2)
    order = delivery["payload"]["order"]
    if order.startswith("OLD-"):
        raise Failure(422, f"Order {order} is archived and takes no new tickets.", retryable=False)
    ticket = f"T-{random.randrange(10_000, 100_000)}"
    await agent.hand_on(delivery, "customer.notify", {"order": order, "content": f"We have opened ticket {ticket}."})
    return {"ticket": ticket}


async def notify_customer(agent: Agent, delivery: Json) -> Json:
    await think(0.06)
    if delivery["payload"]["order"].startswith("INTL-") and not delivery["retry_count"]:
        raise Failure(504, "The SMS gateway took the message and did not answer.")
    return {"sent": True}


async def keep_books(agent: Agent, delivery: Json) -> Json:
    await think(0.3)
    payload = delivery["payload"]
    if delivery["target_capability"] == "refund.issue":
        return {"refunded": payload["amount"]}
    if payload["file"].endswith(".tiff"):
        raise Failure(500, "The text recogniser ran out of memory. It reads .pdf files best.", retryable=True)
    return {"total": round(random.uniform(20, 900), 2)}


async def summarise(agent: Agent, delivery: Json) -> Json:
    await think(0.25)
    text = delivery["payload"]["text"]
    if delivery["target_capability"] == "text.keywords":
        return {"keywords": sorted(re.findall(r"\w+", text), key=len, reverse=True)[:3]}
    return {"summary": re.split(r"(?<=[.。])", text)[0]}


async def summarise_slowly(agent: Agent, delivery: Json) -> Json:
    await think(2.5)
    return await summarise(agent, delivery)


async def summarise_flakily(agent: Agent, delivery: Json) -> Json:
    if random.random() < 0.3:
        raise Failure(502, "The model provider is overloaded.", retryable=True)
    return await summarise(agent, delivery)


def fleet() -> list[Agent]:
    return [
        Agent("intent-1", "support-desk", [ANALYSE], analyse_intent, 2),
        Agent("intent-2", "support-desk", [ANALYSE], analyse_intent, 2),
        Agent("ticket-desk", "support-desk", [TICKET], create_ticket, background_load=0.25),
        Agent("notifier", "support-desk", [NOTIFY], notify_customer),
        Agent("bookkeeper", "finance", [REFUND, EXTRACT], keep_books),
        Agent("summariser-steady", "summarisers", [SUMMARISE], summarise, 4, background_load=0.35),
        Agent("summariser-slow", "summarisers", [SUMMARISE], summarise_slowly, 6, background_load=0.05),
        Agent("summariser-flaky", "summarisers", [SUMMARISE], summarise_flakily, 4, background_load=0),
        Agent("summariser-spot", "summarisers", [SUMMARISE, KEYWORDS], summarise, 4, 0.2, shifts=(45, 25)),
    ]
