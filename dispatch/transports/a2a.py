"""An A2A agent. Its `endpoint` is its card's URL, and the card says where messages go."""

import asyncio
import contextlib
import json
from typing import Any

import msgspec
from a2a import types
from a2a.client import Client, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.types import TaskState
from a2a.utils import errors
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from google.protobuf.json_format import MessageToDict
from yarl import URL

from dispatch.models import Agent
from dispatch.rules import outcomes, remote_skills
from dispatch.rules.external import Inspection
from dispatch.rules.outcomes import Outcome
from dispatch.rules.problems import Problem
from dispatch.transports.a2a_parts import to_json, to_part
from dispatch.transports.credentials import same_origin, scrubbed
from dispatch.transports.delivery import Delivery
from dispatch.transports.guard import check_endpoint
from dispatch.transports.link import Link

_BINDINGS = ["JSONRPC", "HTTP+JSON"]
_LINGER_SECONDS = 1.0  # a task that ends this soon need not wait for the upkeep job
_NOT_EXECUTED: dict[type[Exception], outcomes.Kind] = {
    errors.InvalidParamsError: "rejected",
    errors.InvalidRequestError: "rejected",
    errors.ContentTypeNotSupportedError: "rejected",
    errors.MethodNotFoundError: "errored",
    errors.VersionNotSupportedError: "errored",
    errors.ExtensionSupportRequiredError: "errored",
}
_ENDED_BADLY = (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED, TaskState.TASK_STATE_CANCELED)
_INTERRUPTED = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)


class _JustText(msgspec.Struct, forbid_unknown_fields=True):
    text: str


async def deliver(delivery: Delivery) -> Outcome:
    agent = delivery.agent
    began, patience = asyncio.get_running_loop().time(), min(_LINGER_SECONDS, delivery.policy.timeout_ms / 2000)
    link = Link(agent.endpoint or "", agent.credentials, delivery)
    try:
        [reply] = [reply async for reply in _client(agent.options["details"], link).send_message(_request(delivery))]
    except errors.A2AError as error:
        outcome = link.setback or Outcome(
            _NOT_EXECUTED.get(type(error), "unknown"), error=f"{type(error).__name__}: {error}"
        )
        outcome.error = outcome.error and scrubbed(outcome.error, agent.credentials)
        return outcome
    if reply.HasField("message"):
        return outcomes.success(to_json([reply.message.parts]))
    outcome, pause = _outcome(reply.task, agent), 0.005
    # Whatever goes wrong from here, the agent has the task, and we must keep its id.
    with contextlib.suppress(Exception):
        async with asyncio.timeout_at(began + patience):
            while outcome.kind == "accepted":
                await asyncio.sleep(pause)
                outcome, pause = await follow(agent, reply.task.id), pause * 2
    return outcome


async def follow(agent: Agent, remote_id: str, cancel: bool = False) -> Outcome:
    """What has become of a task that the agent accepted: still `accepted`, or its end. Raises if it cannot say."""
    remote = _client(agent.options["details"], Link(agent.endpoint or "", agent.credentials))
    if cancel:
        with contextlib.suppress(errors.A2AError):  # it may be too late, which its state will tell
            return _outcome(await remote.cancel_task(types.CancelTaskRequest(id=remote_id)), agent)
    return _outcome(await remote.get_task(types.GetTaskRequest(id=remote_id, history_length=0)), agent)


async def inspect(endpoint: str, credentials: dict[str, str]) -> Inspection:
    link = Link(endpoint, credentials)
    card = await _card(endpoint, link)
    details = {"interfaces": [MessageToDict(interface) for interface in _interfaces(card, endpoint, credentials)]}
    if credentials and card.capabilities.extended_agent_card:
        with contextlib.suppress(errors.ExtendedAgentCardNotConfiguredError):
            card = await _client(details, link).get_extended_agent_card(types.GetExtendedAgentCardRequest())
    skills = [
        remote_skills.Offered(skill.id, skill.description or skill.name, tags=skill.tags) for skill in card.skills
    ]
    return remote_skills.inspection(skills, **details)


async def probe(agent: Agent) -> None:
    await _card(agent.endpoint or "", Link(agent.endpoint or "", agent.credentials))


async def _card(endpoint: str, link: Link) -> types.AgentCard:
    is_card = URL(endpoint).path.endswith(".json")
    url = endpoint if is_card else str(URL(endpoint) / AGENT_CARD_WELL_KNOWN_PATH.lstrip("/"))
    response = await link.client().get(url)
    if not response.is_success:
        raise ConnectionError(f"GET {url} answered HTTP {response.status_code}.")
    return parse_agent_card(json.loads(response.content))


def _interfaces(card: types.AgentCard, endpoint: str, credentials: dict[str, str]) -> list[types.AgentInterface]:
    """Those on the card's own server, if there are any."""
    spoken = [interface for interface in card.supported_interfaces if interface.protocol_binding in _BINDINGS]
    if not spoken:
        raise Problem("invalid_request", f"The card offers neither {' nor '.join(_BINDINGS)}.")
    if own := [interface for interface in spoken if same_origin(interface.url, endpoint)]:
        return own
    if credentials:
        why = f"The card names another server, {spoken[0].url}, and `credentials` go to the `endpoint`'s alone"
        raise Problem("invalid_request", f"{why}. Give the URL of the card on that server.")
    for interface in spoken:
        check_endpoint(interface.url)
    return spoken


def _client(details: dict[str, Any], link: Link) -> Client:
    card = parse_agent_card({"supportedInterfaces": details["interfaces"], "capabilities": {"extendedAgentCard": True}})
    config = ClientConfig(
        streaming=False, polling=True, httpx_client=link.client(), supported_protocol_bindings=_BINDINGS
    )
    return ClientFactory(config).create(card)


def _request(delivery: Delivery) -> types.SendMessageRequest:
    request = delivery.task.request
    try:
        part = types.Part(text=msgspec.json.decode(request.payload, type=_JustText).text)
    except msgspec.ValidationError:
        part = to_part(request.payload)
    skill = remote_skills.remote_name(delivery.agent.options["details"], delivery.attempt.capability)
    metadata = {"skillId": skill, **remote_skills.about(request)}
    message = types.Message(message_id=request.task_id, role=types.Role.ROLE_USER, parts=[part], metadata=metadata)
    return types.SendMessageRequest(message=message, configuration=types.SendMessageConfiguration(history_length=0))


def _outcome(task: types.Task, agent: Agent) -> Outcome:
    state, said = task.status.state, task.status.message.parts
    if state == TaskState.TASK_STATE_COMPLETED:
        return outcomes.success(to_json([artifact.parts for artifact in task.artifacts] or [said]))
    if state not in (*_ENDED_BADLY, *_INTERRUPTED):
        if not task.id.isprintable() or not 0 < len(task.id) <= 1000:
            return Outcome("unknown", error="The agent took the task, and gave no usable id to follow it by.")
        return Outcome("accepted", reference=task.id)
    words = TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", "-")
    error = f"The agent's task {task.id} is {words}" + (f": {to_json([said])}" if said else ".")
    # We cannot answer a question, and the agent may have acted before it asked.
    return Outcome("rejected" if state in _ENDED_BADLY else "unknown", error=scrubbed(error, agent.credentials))
