"""`params`, the short form of `input_schema`."""

from typing import Any

from dispatch.rules.configuration.source import Entry
from dispatch.rules.contracts import Contract
from dispatch.rules.problems import Problem

# JSON Schema ignores a keyword that it does not know, so a misspelt limit would silently not hold.
_KEYWORDS = """
    type desc description title default required enum const examples format pattern minLength maxLength minimum maximum
    exclusiveMinimum exclusiveMaximum multipleOf items prefixItems contains minItems maxItems uniqueItems properties
    additionalProperties patternProperties propertyNames minProperties maxProperties anyOf oneOf allOf not deprecated
""".split()  # noqa: SIM905


def schema_of(params: Entry) -> dict[str, Any]:
    properties, required = {}, []
    for name, param in params.items():
        schema = {"description" if key == "desc" else key: entry.value for key, entry in param.items(_KEYWORDS)}
        # As a list, `required` is JSON Schema's own keyword, about the fields of this param.
        if schema.pop("required") if isinstance(schema.get("required"), bool) else "default" not in schema:
            required.append(name)
        properties[name] = usable(schema, param)
    return {"type": "object", "properties": properties, "required": required}


def usable(schema: dict[str, Any], entry: Entry) -> dict[str, Any]:
    try:
        Contract(schema, "this")
    except Problem as problem:
        raise entry.problem(problem.detail.replace("`this`", "This")) from None
    return schema
