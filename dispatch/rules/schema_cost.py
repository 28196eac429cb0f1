"""What a JSON Schema can cost, read from its text. Every estimate errs on the high side."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

import msgspec

Node = dict[str, Any]

_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_SAME_VALUE_BY_NAME = ("dependentSchemas", "dependencies")
_INNER = ("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames")
_FREE = {"title", "description", "default", "examples", "properties", "$defs", "definitions", "$schema", "$comment"}
# These change what a reference means, or apply other keywords again.
_UNBOUNDED = {"$dynamicRef", "$recursiveRef", "unevaluatedProperties", "unevaluatedItems"}
# Nanoseconds for each byte of a payload, in the worst case.
_KEYWORD, _PATTERN_STATE = 30, 10
_DEAR = {"multipleOf": 2000, "uniqueItems": 2000, "format": 100, "contentMediaType": 100, "contentEncoding": 100}
_MOST_STATES = 5000  # of all patterns together, which take time to compile


class Survey:
    def __init__(self, schema: Node) -> None:
        self._root, self._nodes = schema, list(_objects(schema))

    def fan_out(self) -> float:
        """The most subschemas that references and `allOf` and its kin apply to one value. Infinite if they loop."""
        count = _once(lambda node: 1 + sum(map(count, self._same_value(node))))
        return max(map(count, self._nodes))

    def cost(self) -> float:
        """Nanoseconds to check one byte of a payload. Infinite if there is no telling, as with recursion."""

        def of(node: Node) -> float:
            inner = [*_under(node, _INNER), *_named(node, ("patternProperties",))]
            one_property = max(map(cost, _named(node, ("properties",))), default=0)
            return _own_cost(node) + sum(map(cost, [*self._same_value(node), *inner])) + one_property

        rebased = any(isinstance(node.get(key), str) for node in self._nodes[1:] for key in ("$id", "id"))
        unfollowed = any(isinstance(node.get("$ref"), str) and self._target(node) is None for node in self._nodes)
        if rebased or unfollowed or sum(map(_pattern_states, self._nodes)) > _MOST_STATES:
            return math.inf
        cost = _once(of)
        return cost(self._root)

    def _same_value(self, node: Node) -> list[Node]:
        target = self._target(node)
        return [*_under(node, _SAME_VALUE), *_named(node, _SAME_VALUE_BY_NAME), *([target] if target else [])]

    def _target(self, node: Node) -> Node | None:
        """Where a `$ref` leads, if it is a plain pointer to an object."""
        start, *steps = unquote(str(node.get("$ref"))).split("/")
        found: Any = self._root
        try:
            for step in steps:
                found = found[int(step) if isinstance(found, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
        return found if start == "#" and isinstance(found, dict) else None


def _once(measure: Callable[[Node], float]) -> Callable[[Node], float]:
    """Measures each node once. One that leads back to itself, or through hundreds of others, is infinite."""
    known: dict[int, float] = {}

    def measured(node: Node) -> float:
        if id(node) not in known:
            known[id(node)] = math.inf
            try:
                known[id(node)] = float(measure(node))
            except RecursionError:
                return math.inf
        return known[id(node)]

    return measured


def _own_cost(node: Node) -> float:
    if node.keys() & _UNBOUNDED or node.get("format") == "regex":
        return math.inf
    listed = [node.get(key) for key in ("enum", "const", "required", "dependentRequired", "dependencies")]
    keywords = sum(_DEAR.get(key, _KEYWORD) for key in node if key not in _FREE)
    entries = sum(len(node[key]) for key in (*_SAME_VALUE, "properties") if isinstance(node.get(key), (list, dict)))
    return _KEYWORD + keywords + entries + len(msgspec.json.encode(listed)) + _PATTERN_STATE * _pattern_states(node)


def _pattern_states(node: Node) -> float:
    by_name = node.get("patternProperties")
    patterns = [node.get("pattern"), *(by_name if isinstance(by_name, dict) else ())]
    return sum(_states(pattern) for pattern in patterns if isinstance(pattern, str))


def _states(pattern: str) -> float:
    if "\\p" in pattern.lower() or re.search(r"\(\?[^:]", pattern):  # Unicode classes, flags and look-arounds
        return math.inf
    repeats = [max(float(count), 1) for count in re.findall(r"(?<!\d)(\d++)[\s,]*+\}", pattern)]
    # Only a group can be repeated as a whole, or repeated again.
    nested = re.search(r"[)}*+?]\{", pattern)
    return len(pattern) * math.prod(repeats) if nested else len(pattern) + sum(repeats)


def _under(node: Node, keywords: tuple[str, ...]) -> list[Node]:
    groups = (value if isinstance(value := node[key], list) else [value] for key in keywords if key in node)
    return [child for group in groups for child in group if isinstance(child, dict)]


def _named(node: Node, keywords: tuple[str, ...]) -> list[Node]:
    groups = (node[key].values() for key in keywords if isinstance(node.get(key), dict))
    return [child for group in groups for child in group if isinstance(child, dict)]


def _objects(schema: Node) -> Iterator[Node]:
    """Every object, the root first: a reference may lead to any of them."""
    pending: list[Any] = [schema]
    while pending:
        if isinstance(value := pending.pop(), dict):
            yield value
            pending += value.values()
        elif isinstance(value, list):
            pending += value
