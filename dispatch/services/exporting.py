"""The live configuration, in the form that `apply` reads."""

import io
from typing import Any

from ruamel.yaml import YAML

from dispatch.models import Agent, Capability, Principal, Routing
from dispatch.rules.external import KINDS
from dispatch.rules.policy import AGENT_FIELDS
from dispatch.rules.values import split_skill
from dispatch.services.access import PrincipalFields
from dispatch.services.registry import PROFILE_FIELDS

_HEADING = "# Keys, credentials, channels and console users are not exported.\n"
_SERVERS_OWN = ("description", "input_schema", "tags")  # asked for again whenever the agent is applied


def export() -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(snapshot(), text)
    return _HEADING + text.getvalue()


def snapshot() -> dict[str, Any]:
    """What admins have set. What agents declare for themselves comes back when they register."""
    capabilities = {capability.name: capability for capability in Capability.objects.order_by("name")}
    added = Agent.objects.filter(kind__in=KINDS, left_at=None).order_by("pk")
    return {
        "routing": Routing.current().overrides,
        "capabilities": {name: capability.overrides for name, capability in capabilities.items()},
        "principals": {
            principal.name: {name: getattr(principal, name) for name in PrincipalFields.__struct_fields__}
            for principal in Principal.objects.order_by("name")
        },
        "agents": {agent.pk: _agent(agent, capabilities) for agent in added},
    }


def _agent(agent: Agent, capabilities: dict[str, Capability]) -> dict[str, Any]:
    fields = {name: getattr(agent, name) for name in ("kind", "skills", *PROFILE_FIELDS)}
    fields["owner"] = agent.owner_id
    fields["options"] = {name: value for name, value in agent.options.items() if name != "details"}
    definitions = (_definition(agent, skill, capabilities) for skill in agent.skills)
    fields["capabilities"] = [definition for definition in definitions if len(definition) > 1]
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _definition(agent: Agent, skill: str, capabilities: dict[str, Capability]) -> dict[str, Any]:
    name, version = split_skill(skill)
    declared = dict(capabilities[name].declared) if name in capabilities else {}
    if version:
        declared["input_schema"] = declared.get("version_schemas", {}).get(version)
    fields = (field for field in AGENT_FIELDS if agent.kind == "tool" or field not in _SERVERS_OWN)
    return {"name": skill} | {field: declared[field] for field in fields if declared.get(field) is not None}
