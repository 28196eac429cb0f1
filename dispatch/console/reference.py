"""The OpenAPI document as a page. Like the document, it needs no key."""

import json
from collections import defaultdict
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from dispatch.api.openapi import document
from dispatch.rules.problems import STATUS

Schema = dict[str, Any]
_LIMITS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "maxLength": "length ≤", "maxItems": "items ≤"}


@require_safe
def reference(request: HttpRequest) -> HttpResponse:
    groups = defaultdict(list)
    for path, methods in document()["paths"].items():
        for method, operation in methods.items():
            groups[operation["tags"][0]].append(_operation(method.upper(), path, operation))
    schemas = document()["components"]["schemas"]
    context = {
        "groups": sorted(groups.items(), key=lambda group: (group[0] not in ("tasks", "agents"), group[0] != "tasks")),
        "schemas": [(name, schema.get("description"), _fields(schema)) for name, schema in sorted(schemas.items())],
        "codes": STATUS,
    }
    return render(request, "reference/reference.html", context)


def _operation(method: str, path: str, operation: dict[str, Any]) -> dict[str, Any]:
    def schema_of(message: dict[str, Any]) -> Schema:
        return message.get("content", {}).get("application/json", {}).get("schema", {})

    body = schema_of(operation.get("requestBody", {}))
    body = document()["components"]["schemas"].get(_target(body), body)
    query = [parameter for parameter in operation["parameters"] if parameter["in"] == "query"]
    status, reply = next(iter(operation["responses"].items()))
    return operation | {
        "method": method,
        "path": path,
        "query": [_field(parameter["name"], parameter["schema"], parameter["required"]) for parameter in query],
        "body": _fields(body),
        "note": body.get("description"),
        "status": status,
        "reply": _field("", schema_of(reply), False) if schema_of(reply) else None,
    }


def _fields(schema: Schema) -> list[dict[str, Any]]:
    return [_field(name, own, name in schema.get("required", ())) for name, own in schema.get("properties", {}).items()]


def _field(name: str, schema: Schema, required: bool) -> dict[str, Any]:
    plain = _options(schema)[0]
    notes = [f"{sign} {plain[limit]:,}" for limit, sign in _LIMITS.items() if limit in plain]
    if schema.get("default") not in (None, [], {}):
        notes.insert(0, f"default {json.dumps(schema['default'])}")
    return {
        "name": name,
        "type": _type(schema),
        "target": _target(plain.get("items") or plain),
        "required": required,
        "notes": "; ".join(filter(None, [plain.get("description", "").rstrip("."), *notes])),
    }


def _options(schema: Schema) -> list[Schema]:
    return [option for option in schema.get("anyOf", ()) if option != {"type": "null"}] or [schema]


def _target(schema: Schema) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def _type(schema: Schema) -> str:
    if "anyOf" in schema:
        return " | ".join(map(_type, _options(schema)))
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if schema.get("type") == "array":
        return f"{_type(schema.get('items') or {})}[]"
    if isinstance(schema.get("type"), list):
        return " | ".join(schema["type"])
    return _target(schema) or schema.get("format") or schema.get("type", "any")
