"""A LangGraph graph whose nodes call the support desk's capabilities: python langgraph_desk.py CUSTOMER MESSAGE.

LangGraph runs a node again from its first line after an interrupt, a crash or a step back in its history. A task id
made from the thread and the node turns that second call into a look-up of the first.
"""

import sys
import uuid
from typing import Any, NotRequired, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from agent_reach import AgentReachClient

client = AgentReachClient()


class Case(TypedDict):
    customer: str
    message: str
    intent: NotRequired[dict[str, Any]]
    ticket: NotRequired[int]
    reply: NotRequired[str]


def once(capability: str, payload: dict[str, Any]) -> Any:
    """One call for each thread and node. In a graph with a loop, add the round's number to the name."""
    config = get_config()
    thread = config["configurable"]["thread_id"]
    name = f"langgraph-desk/{thread}/{config['metadata']['langgraph_node']}/{capability}"
    task_id = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
    return client.reach(capability, payload, task_id=task_id, trace_id=thread).unwrap()


def analyse(state: Case) -> dict[str, Any]:
    return {"intent": once("desk.analyse", {"message": state["message"]})}


def open_ticket(state: Case) -> dict[str, Any]:
    request = {"customer": state["customer"], "message": state["message"], "intent": state["intent"]}
    number = once("desk.open_ticket", request)["number"]
    return {"ticket": number, "reply": interrupt(f"Ticket {number} is open. Your reply to the customer: ")}


def notify(state: Case) -> None:
    once("desk.notify", {"customer": state["customer"], "text": state["reply"]})


graph = (
    StateGraph(Case)
    .add_sequence([analyse, open_ticket, notify])
    .add_edge(START, "analyse")
    .compile(checkpointer=InMemorySaver())
)

if __name__ == "__main__":
    thread: RunnableConfig = {"configurable": {"thread_id": str(uuid.uuid4())}}
    paused = graph.invoke(Case(customer=sys.argv[1], message=sys.argv[2]), thread)
    case = graph.invoke(Command(resume=input(paused["__interrupt__"][0].value)), thread)
    print(f"Answered ticket {case['ticket']}, trace {thread['configurable']['thread_id']}")
