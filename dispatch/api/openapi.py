"""The OpenAPI document, made from the routes' annotations."""

import functools
import inspect
import re
from typing import Any

import msgspec

from dispatch.api.messages import Passthrough, Request, Response
from dispatch.api.routes import PREFIX, Route, all_routes, route
from dispatch.rules.problems import STATUS

_PROBLEM = {
    "type": "object",
    "required": ["status", "code", "detail"],
    "properties": {"status": {"type": "integer"}, "code": {"enum": list(STATUS)}, "detail": {"type": "string"}},
}
_REFERENCE = "#/components/schemas/{name}"
_PART = re.compile(r"<(?:(\w+):)?(\w+)>")
_OBJECT_FIELDS = ("payload", "context", "metadata")  # read as raw text, so their types say nothing


@route("GET", "openapi.json", who="public")
async def get_openapi(request: Request) -> dict[str, Any]:
    """This API's OpenAPI document."""
    return document()


@functools.cache
def document() -> dict[str, Any]:
    routes = [entry for entry in all_routes() if entry.path.startswith(PREFIX)]
    kinds = list({kind: None for entry in routes for kind in (entry.body_schema, entry.returns) if _is_json(kind)})
    schemas, components = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    for field in _OBJECT_FIELDS:
        components["Submission"]["properties"][field] = {"type": "object"}
    paths: dict[str, dict[str, Any]] = {}
    for entry in sorted(routes, key=lambda entry: entry.path):
        operation = _operation(entry, dict(zip(kinds, schemas, strict=True)))
        paths.setdefault(_PART.sub(r"{\2}", entry.path), {})[entry.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "Agent-Reach", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": components | {"Problem": _PROBLEM},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _is_json(kind: Any) -> bool:
    opaque = inspect.isclass(kind) and (
        kind in (bytes, type(None), Response, Passthrough) or "Response" in kind.__name__
    )
    return kind is not None and not opaque


def _operation(entry: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"application/json": {"schema": schemas[kind]}} if kind in schemas else {"*/*": {}}

    success = {"description": "Done.", **({} if entry.status == 204 else {"content": content(entry.returns)})}
    problem = {"application/problem+json": {"schema": {"$ref": _REFERENCE.format(name="Problem")}}}
    operation = {
        "operationId": entry.view.__name__,
        "summary": inspect.getdoc(entry.view) or "",
        "description": {"public": "Needs no key.", "key": "Needs a key.", "admin": "Needs an admin's key."}[entry.who],
        "tags": [entry.path.removeprefix(PREFIX).partition("/")[0]],
        "security": [] if entry.who == "public" else [{"key": []}],
        "parameters": _parameters(entry),
        "responses": {
            str(entry.status): success,
            **({"200": success} if entry.status == 201 and entry.method == "POST" else {}),
            "default": {"description": "A problem, as in RFC 9457.", "content": problem},
        },
    }
    if entry.body_schema is not None:
        operation["requestBody"] = {"content": content(entry.body_schema)}
    return operation


def _parameters(entry: Route) -> list[dict[str, Any]]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if kind == "int" else "string"}}
        for kind, name in _PART.findall(entry.path)
    ]
    if entry.query is not None:
        query = msgspec.json.schema_components([entry.query])[1][entry.query.__name__]
        for name, schema in query["properties"].items():
            plain = next((option for option in schema.get("anyOf", ()) if option != {"type": "null"}), schema)
            parameters.append({"name": name, "in": "query", "required": name in query["required"], "schema": plain})
    return parameters
