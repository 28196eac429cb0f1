"""YAML values that know their file and line."""

import difflib
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode
from ruamel.yaml.reader import ReaderError

from dispatch.rules.problems import Problem
from dispatch.rules.values import MIB, convert

MAX_FILE_BYTES = 2 * MIB
_MAX_VALUES = 200_000
_LOOKALIKES = {
    "\t": " Indent with spaces, not tabs.",
    "\N{NO-BREAK SPACE}": " The file holds no-break spaces, as text copied from a page does; retype them.",
    "\N{FULLWIDTH COLON}": " A key ends in a plain colon, not a full-width one.",
}


class _Constructor(SafeConstructor):
    """Dates stay text, as they would in JSON."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True)
class Entry:
    file: str
    line: int
    path: str
    value: Any
    node: Node

    def problem(self, detail: str) -> Problem:
        return _problem(self.file, self.line, f"`{self.path}`: {detail}" if self.path else detail)

    def items(self, known: Collection[str] | None = None) -> Iterator[tuple[str, "Entry"]]:
        """The entries of a mapping. A heading with nothing under it has none."""
        if self.value is None:
            return
        if not isinstance(self.node, MappingNode) or not isinstance(self.value, dict):
            raise self.problem("Expected `key: value` lines here. Check the indentation, and the space after `:`.")
        nodes = {key.value: (key, node) for key, node in self.node.value if isinstance(key.value, str)}
        for name, value in self.value.items():
            if not isinstance(name, str):
                raise self.problem(f"The key {name} must be text; put it in quotes.")
            key, node = nodes[name]
            entry = Entry(self.file, key.start_mark.line + 1, f"{self.path}.{name}".lstrip("."), value, node)
            if known is not None and name not in known:
                close = difflib.get_close_matches(name, known, 1)
                raise entry.problem(f"Unknown key; {f'did you mean `{close[0]}`?' if close else _listed(known)}")
            yield name, entry

    def elements(self) -> Iterator["Entry"]:
        for position, (value, node) in enumerate(zip(self.value, self.node.value, strict=True)):
            yield Entry(self.file, node.start_mark.line + 1, f"{self.path}[{position}]", value, node)

    def checked(self, kind: Any) -> Any:
        """The plain value, if it fits the type."""
        try:
            convert(self.value, kind)
        except Problem as problem:
            complaint, _, path = problem.detail.partition(" - at `")
            steps = re.findall(r"\w+", path) + re.findall(r"unknown field `(.*)`", complaint)
            entry = self._below(steps)
            quoted = "got `str`" in complaint and getattr(entry.node, "style", None) in ("'", '"')
            raise entry.problem(f"{complaint}{'; remove the quotes' if quoted else ''}.") from None
        return self.value

    def _below(self, steps: list[str]) -> "Entry":
        if not steps or not isinstance(self.value, (dict, list)):
            return self
        children = self.items() if isinstance(self.value, dict) else enumerate(self.elements())
        return next((child._below(steps[1:]) for step, child in children if str(step) == steps[0]), self)


def read(file: str, content: bytes) -> list[Entry]:
    """The file's documents."""
    if len(content) > MAX_FILE_BYTES:
        raise Problem("too_large", f"{file} is over {MAX_FILE_BYTES // MIB} MiB; split it.")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        nodes = list(yaml.compose_all(content))
        _check_size(file, nodes)
        return [Entry(file, node.start_mark.line + 1, "", _plain(yaml, node), node) for node in nodes]
    except MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a credential.
        what = re.sub(r" with value .*", "", str(error.problem), flags=re.DOTALL)
        began = f" ({error.context} on line {error.context_mark.line + 1})" if error.context_mark else ""
        hint = next((hint for sign, hint in _LOOKALIKES.items() if sign.encode() in content), "")
        raise _problem(file, error.problem_mark.line + 1, f"Not valid YAML: {what}{began}.{hint}") from None
    except ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise _problem(file, line, f"Not readable as text ({error.reason}); save the file as UTF-8.") from None
    except (YAMLError, RecursionError, ValueError, TypeError, AssertionError) as error:
        raise Problem("invalid_request", f"{file}: Not usable YAML ({type(error).__name__}).") from None


def _plain(yaml: YAML, node: Node) -> Any:
    return msgspec.to_builtins(yaml.constructor.construct_document(node))


def _check_size(file: str, nodes: list[Node]) -> None:
    """Aliases can make a short file endless."""
    waiting = list(nodes)
    for _ in range(_MAX_VALUES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, MappingNode):
            waiting += [value for _key, value in node.value]
        elif isinstance(node, SequenceNode):
            waiting += node.value
    raise Problem("too_large", f"{file} holds over {_MAX_VALUES:,} values, or an alias that refers to itself.")


def _listed(known: Collection[str]) -> str:
    return f"use {', '.join(known)}."


def _problem(file: str, line: int, detail: str) -> Problem:
    return Problem("invalid_request", f"{file}, line {line}: {detail}", line=line)
