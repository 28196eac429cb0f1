"""A support desk of four agents: the front desk has a message analysed, opens a ticket and tells the customer.

Each agent could be a program of its own. They share one here to be easy to start.
"""

import asyncio
import contextlib
import logging
import os
import sqlite3
from typing import Literal

from pydantic import BaseModel

from agent_reach import Agent, Reject, current_task

analyst = Agent(agent_id="desk-analyst")
tickets = Agent(agent_id="desk-tickets", idempotent=True)
mailer = Agent(agent_id="desk-mailer")
front = Agent(agent_id="desk-front", idempotent=True)

Topic = Literal["billing", "delivery", "other"]
KEYWORDS: dict[Topic, tuple[str, ...]] = {"billing": ("refund", "charged", "退款"), "delivery": ("parcel", "快递")}


class Intent(BaseModel):
    topic: Topic
    urgent: bool


class Ticket(BaseModel):
    number: int
    topic: Topic


@analyst.tool("desk.analyse", side_effect=False)
async def analyse(message: str) -> Intent:
    """Say what a customer's message is about. Keywords stand in for a language model."""
    text = message.lower()
    topic = next((topic for topic, words in KEYWORDS.items() if any(word in text for word in words)), None)
    return Intent(topic=topic or "other", urgent="!" in text or "！" in text)


@tickets.tool("desk.open_ticket", side_effect=True)
def open_ticket(customer: str, message: str, intent: Intent) -> Ticket:
    """Open a support ticket."""
    task_id = current_task().task_id
    with contextlib.closing(sqlite3.connect(os.environ.get("DESK_DATABASE", "desk.sqlite3"))) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS ticket (task_id TEXT UNIQUE, customer, message, topic, urgent)")
        # The task id is stored in the same write as the effect, which is what makes this agent idempotent.
        row = (task_id, customer, message, intent.topic, intent.urgent)
        database.execute("INSERT OR IGNORE INTO ticket VALUES (?, ?, ?, ?, ?)", row)
        (number,) = database.execute("SELECT rowid FROM ticket WHERE task_id = ?", (task_id,)).fetchone()
    return Ticket(number=number, topic=intent.topic)


@mailer.tool("desk.notify", side_effect=True)
def notify(customer: str, text: str) -> None:
    """Tell a customer something. Printing stands in for mail."""
    if "@" not in customer:
        raise Reject("The customer is not an e-mail address.")
    print(f"To {customer}: {text}", flush=True)


@front.tool("desk.handle", side_effect=True)
async def handle(customer: str, message: str) -> Ticket:
    """Take a customer's message from arrival to a ticket and a confirmation."""
    # These calls become children of this task. Their ids derive from its own, so a second attempt repeats none.
    reach, own_id = front.client.aio.reach, current_task().task_id
    intent = (await reach("desk.analyse", {"message": message}, task_id=f"{own_id}:intent")).unwrap(Intent)
    request = {"customer": customer, "message": message, "intent": intent}
    ticket = (await reach("desk.open_ticket", request, task_id=f"{own_id}:ticket")).unwrap(Ticket)
    confirmation = {"customer": customer, "text": f"We opened ticket {ticket.number} about {ticket.topic}."}
    await reach("desk.notify", confirmation, task_id=f"{own_id}:notice")
    return ticket


async def main() -> None:
    async with analyst.lifespan(), tickets.lifespan(), mailer.lifespan():
        await front.serve()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
