"""The table of routes, and how a view's parameters are read from a request."""

import codecs
import functools
import importlib
import inspect
import pkgutil
import typing
from collections.abc import Callable
from typing import Annotated, Any, Generic, Literal, TypeVar
from urllib.parse import parse_qsl

import msgspec
from django.urls.resolvers import RoutePattern

from dispatch.rules import documents
from dispatch.rules.problems import Problem
from dispatch.rules.values import MAX_BATCH, MIB, Label, Strict, convert, invalid

PREFIX = "/api/v1/"
_LONGEST_ROUTE = 500  # characters; strangers choose what the cache holds
T = TypeVar("T")
View = TypeVar("View", bound=Callable[..., Any])
Limit = Annotated[int, msgspec.Meta(ge=1, le=MAX_BATCH)]
Serial = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Page(msgspec.Struct, Generic[T]):
    items: list[T]
    next: str | None = None


def serial_page(items: list[T], cursor: int | None) -> Page[T]:
    return Page(items, None if cursor is None else str(cursor))


class SerialPaging(Strict, kw_only=True):
    cursor: Serial | None = None
    limit: Limit = 100


class Paging(Strict, kw_only=True):
    cursor: Label | None = None
    limit: Limit = 100

    def of(self, names: typing.Iterable[str], describe: Callable[[str], T]) -> Page[T]:
        """A page of things that are listed by name."""
        rest = sorted(name for name in names if self.cursor is None or name > self.cursor)
        shown = rest[: self.limit]
        return Page([describe(name) for name in shown], shown[-1] if len(rest) > self.limit else None)


class Route:
    """`who` is checked before the view runs. What a `key` may call, serve or see is for the services to check."""

    def __init__(
        self,
        method: str,
        path: str,
        view: Callable[..., Any],
        who: Literal["public", "key", "admin"],
        returns: Any,
        status: int,
        max_body: int,
        body_schema: Any,
    ) -> None:
        self.method, self.view, self.who, self.status, self.max_body = method, view, who, status, max_body
        self.path = path if path.startswith("/") else PREFIX + path
        self.pattern = RoutePattern(self.path, is_endpoint=True)
        self.is_async = inspect.iscoroutinefunction(view)
        hints = typing.get_type_hints(view, include_extras=True)
        self.body, self.query = hints.get("body"), hints.get("query")
        self.returns, self.body_schema = returns or hints.get("return"), body_schema or self.body

    def read_query(self, query_string: bytes) -> Any:
        fields = dict(parse_qsl(query_string.decode(errors="replace"))) if query_string else {}
        return convert(fields, self.query or Strict, strict=False)


def read_json(sent: bytes | msgspec.Raw, kind: Any) -> Any:
    try:
        return _decoder(kind)(sent)
    except msgspec.ValidationError as error:
        raise invalid(error) from None
    except documents.UNREADABLE as error:
        raise documents.unreadable("The body", error) from None


def read_body(sent: bytes, kind: Any) -> Any:
    return sent if kind is bytes else read_json(sent.removeprefix(codecs.BOM_UTF8) or b"{}", kind)


@functools.cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    return msgspec.json.Decoder(kind).decode


_routes: list[Route] = []


def route(
    method: str,
    path: str,
    *,
    who: Literal["public", "key", "admin"],
    returns: Any = None,
    status: int = 200,
    max_body: int = 2 * MIB,
    body_schema: Any = None,
) -> Callable[[View], View]:
    """A `path` is under /api/v1 unless it starts with a slash.

    The view takes the request, the path's parts, and optionally `query` and `body`. `returns` and `body_schema`
    document what its annotations cannot.
    """

    def add(view: View) -> View:
        _routes.append(Route(method, path, view, who, returns, status, max_body, body_schema))
        return view

    return add


@functools.cache
def all_routes() -> list[Route]:
    package = importlib.import_module(__package__)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{__package__}.{module.name}")
    return sorted(_routes, key=lambda entry: entry.path.count("<"))  # "tasks/batch" before "tasks/<task_id>"


def resolve(method: str, path: str) -> tuple[Route, dict[str, Any]] | None:
    """None if no route has this path."""
    return _resolve(method, path) if len(method) + len(path) <= _LONGEST_ROUTE else None


@functools.lru_cache(maxsize=4096)
def _resolve(method: str, path: str) -> tuple[Route, dict[str, Any]] | None:
    path, allowed = path.removesuffix("/"), []
    for entry in all_routes() if min(path, default=" ") >= " " else ():
        if match := entry.pattern.match(path):
            if entry.method == method:
                return entry, match[2]
            allowed.append(entry.method)
    if allowed:
        raise Problem("method_not_allowed", f"Use {' or '.join(allowed)} here.", allowed=allowed)
    return None
