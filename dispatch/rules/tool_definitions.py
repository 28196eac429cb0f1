"""A capability as a tool for a model."""

from typing import Any, Literal

from dispatch.rules import documents, tool_names
from dispatch.rules.policy import Policy

Format = Literal["openai", "anthropic"]
# The models' APIs refuse a whole request when one tool has any of these at the top of its schema.
_NOT_AT_THE_TOP = ("oneOf", "anyOf", "allOf", "enum", "not")
_AS_OBJECT: dict[bool, dict[str, Any]] = {True: {}, False: {"not": {}}}


def description(capability: str, policy: Policy) -> str:
    return policy.description or f"Runs the capability {capability}."


def arguments_schema(policy: Policy) -> dict[str, Any]:
    """The input schema as tool protocols want it: an object, with `properties` that are objects too."""
    schema = policy.schema_for(policy.default_version) or {"additionalProperties": True}
    properties = {
        name: _AS_OBJECT[field] if isinstance(field, bool) else field
        for name, field in schema.get("properties", {}).items()
    }
    standard = {keyword: value for keyword, value in schema.items() if not keyword.startswith("x-")}
    return standard | {"type": "object", "properties": properties}


def define(capability: str, policy: Policy, format: Format) -> dict[str, Any]:
    schema, text = arguments_schema(policy), description(capability, policy)
    if moved := {keyword: schema.pop(keyword) for keyword in _NOT_AT_THE_TOP if keyword in schema}:
        text += f"\nThe arguments must also fit this JSON Schema: {documents.encode(moved).decode()}"
    tool = {"name": tool_names.for_models(capability), "description": text}
    if format == "anthropic":
        return tool | {"input_schema": schema}
    return {"type": "function", "function": tool | {"parameters": schema}}
