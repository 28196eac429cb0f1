"""Our A2A cards. The public one names no capability."""

from typing import Any

from a2a import types
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.utils.constants import PROTOCOL_VERSION_0_3, PROTOCOL_VERSION_1_0
from django.conf import settings

from dispatch.models import Principal
from dispatch.rules import tool_definitions
from dispatch.services import discovery
from dispatch.store.index import index

_MODES = ["application/json", "text/plain"]
# A card must have a skill.
_DISPATCH = types.AgentSkill(
    id="dispatch", name="Dispatch", description="Runs a skill that the extended card lists.", tags=["dispatch"]
)


def public_document() -> dict[str, Any]:
    return agent_card_to_dict(_card([_DISPATCH]))


async def extended(principal: Principal) -> types.AgentCard:
    await index.refresh()
    card = _card([])
    for name in discovery.callable_names(principal):
        policy = index.policies[name]
        tags = [*policy.tags, "side-effect" if policy.side_effect else "read-only"]
        card.skills.add(id=name, name=name, description=tool_definitions.description(name, policy), tags=tags)
    return card


def _card(skills: list[types.AgentSkill]) -> types.AgentCard:
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer", description="An Agent-Reach API key.")
    return types.AgentCard(
        name="Agent-Reach",
        description=(
            "Hands tasks to a team's agents. The extended card lists the skills that your key may call. "
            "Name one as `capability` in the message's metadata, and send its payload as a data part."
        ),
        version="1",
        supported_interfaces=[
            types.AgentInterface(
                url=f"{settings.REACH_PUBLIC_URL}/a2a", protocol_binding="JSONRPC", protocol_version=version
            )
            for version in (PROTOCOL_VERSION_1_0, PROTOCOL_VERSION_0_3)
        ],
        capabilities=types.AgentCapabilities(streaming=True, push_notifications=False, extended_agent_card=True),
        security_schemes={"key": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"key": types.StringList()})],
        skills=skills,
        default_input_modes=_MODES,
        default_output_modes=_MODES,
    )
