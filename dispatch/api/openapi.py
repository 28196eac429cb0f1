"""The OpenAPI document, made from the routes' annotations."""

import functools
import inspect
import re
from typing import Any

import msgspec.inspect
from django.http import HttpResponseBase

from dispatch.api import shapes
from dispatch.api.messages import Passthrough, Request, Response
from dispatch.api.routes import PREFIX, Route, all_routes, route
from dispatch.rules.values import END_OF_TEXT, MIB

_PART = re.compile(r"<(?:(\w+):)?(\w+)>")
_WHO = {"public": "Needs no key.", "key": "Needs a key.", "admin": "Needs an admin's key."}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Without a `task_id`, one is derived from this and the principal, so that a repeat is safe.",
    "schema": {"type": "string"},
}


@route("GET", "openapi.json", who="public")
async def get_openapi(request: Request) -> dict[str, Any]:
    """This API's OpenAPI document."""
    return document()


@functools.cache
def document() -> dict[str, Any]:
    routes = [entry for entry in all_routes() if entry.path.startswith(PREFIX)]
    kinds = [kind for entry in routes for kind in (entry.body_schema, entry.returns) if _is_json(kind)]
    kinds += shapes.Problem, *shapes.referenced
    schemas, components = msgspec.json.schema_components(kinds, ref_template=shapes.REFERENCE)
    by_kind = dict(zip(kinds, schemas, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for entry in sorted(routes, key=lambda entry: entry.path):
        paths.setdefault(_PART.sub(r"{\2}", entry.path), {})[entry.method.lower()] = _operation(entry, by_kind)
    whole = {
        "openapi": "3.1.0",
        "info": {"title": "Agent-Reach", "version": "1"},
        "paths": paths,
        "components": {
            "schemas": dict(sorted(components.items())),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
    return dict(msgspec.json.decode(_readable(msgspec.json.encode(whole).decode())))


def _readable(text: str) -> str:
    """Client generators name classes after components. In JSON Schema's dialect, `$` lets no line break through."""
    text = re.sub(r"Page_dict_[\w.]+", "Page", text)
    text = re.sub(r"Page_(\w+)_", r"\1Page", text)
    return text.replace(msgspec.json.encode(END_OF_TEXT).decode().strip('"'), "$")


def _is_json(kind: Any) -> bool:
    opaque = inspect.isclass(kind) and issubclass(kind, (bytes, type(None), Response, Passthrough, HttpResponseBase))
    return kind is not None and not opaque


def _operation(entry: Route, schemas: dict[Any, Any]) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"application/json": {"schema": schemas[kind]}} if kind in schemas else {"*/*": {}}

    success = {"description": "Done.", **({} if entry.status == 204 else {"content": content(entry.returns)})}
    responses = {str(entry.status): success}
    if entry.status == 201 and inspect.signature(entry.view).return_annotation is Response:  # it chooses its status
        responses = {"201": success | {"description": "New."}, "200": success | {"description": "It existed before."}}
    problem = {
        "description": "A problem.",
        "content": {"application/problem+json": {"schema": schemas[shapes.Problem]}},
    }
    operation = {
        "operationId": entry.view.__name__,
        "summary": inspect.getdoc(entry.view) or "",
        "description": _WHO[entry.who],
        "tags": [entry.path.removeprefix(PREFIX).partition("/")[0]],
        "security": [] if entry.who == "public" else [{"key": []}],
        "parameters": _parameters(entry),
        "responses": responses | {"default": problem},
    }
    if (body := entry.body_schema) is not None:
        operation["requestBody"] = {
            "description": f"Up to {entry.max_body // MIB} MiB.",
            "required": body is bytes or _needs_a_field(body),
            "content": content(body),
        }
    return operation


def _needs_a_field(kind: Any) -> bool:
    """An empty body is read as `{}`."""
    return msgspec.inspect.is_struct_type(kind) and any(field.required for field in msgspec.structs.fields(kind))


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
    return [*parameters, _IDEMPOTENCY_KEY] if entry.view.__name__ in ("submit_task", "call_tool") else parameters
