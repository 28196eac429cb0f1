"""What a set of files asks for. Where two entries set one field, the later wins."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from dispatch.rules.configuration import params, source
from dispatch.rules.configuration.source import Entry
from dispatch.rules.external import ExternalAgent
from dispatch.rules.policy import Policy, Settings
from dispatch.rules.problems import Problem

# A section's keys, and the live settings that they stand for.
_SETTINGS = {
    "routing": {name: name for name in Settings.__struct_fields__}
    | {"retry_limit": "read_max_attempts", "retry_backoff_ms": "backoff_base_ms"},
    "registry": {"scan_interval_seconds": "scan_interval_seconds"},
    "context": {
        "carrier_enabled": "context_enabled",
        "max_snapshot_size_kb": "context_max_kb",
        "ttl_seconds": "context_ttl_seconds",
    },
    "recovery": {"fallback_agent_id": "fallback_agent_id", "timeout_ms": "timeout_ms"},
    "health": {name: name for name in ("heartbeat_interval_seconds", "suspect_after_missed", "dead_after_missed")},
    "channels": {"priority": "channel_priority", "fallback_allowlist": "fallback_allowlist"},
    "retry": {
        "read_max_attempts": "read_max_attempts",
        "write_max_attempts": "write_max_attempts",
        "base_ms": "backoff_base_ms",
        "cap_ms": "backoff_cap_ms",
    },
    "server": {},
}
_ENVIRONMENT = {
    "server": {
        "host": "set REACH_HOST",
        "port": "set REACH_PORT",
        "mode": "`reach up` is standalone until you set DATABASE_URL and REDIS_URL",
    },
    "registry": {"storage_type": "the registry is in Postgres; set DATABASE_URL", "redis_addr": "set REDIS_URL"},
}
_SECTIONS = ("capabilities", "principals", "agents", "tools", "rate_limits", "timeouts", *_SETTINGS)
_Retries = Annotated[int, msgspec.Meta(ge=0, lt=1_000_000)]


@dataclass
class Wish:
    """The fields wanted for one thing."""

    entry: Entry  # where it was last mentioned
    fields: dict[str, Any] = field(default_factory=dict)

    def set(self, name: str, value: Any) -> None:
        both_weights = name == "weights" and value and self.fields.get(name)
        self.fields[name] = self.fields[name] | value if both_weights else value

    @contextlib.contextmanager
    def located(self) -> Iterator[None]:
        """Gives a service's refusal its file and line."""
        try:
            yield
        except Problem as problem:
            raise self.entry.problem(problem.detail) from None


class Plan:
    """`principal` is the struct of a principal's fields; `environ` is where `{env: NAME}` credentials are found."""

    def __init__(self, files: Iterable[tuple[str, bytes]], principal: Any, environ: Mapping[str, str] | None) -> None:
        self.routing: dict[str, Wish] = {}
        self.capabilities: dict[str, Wish] = {}
        self.principals: dict[str, Wish] = {}
        self.agents: dict[str, Wish] = {}
        self.notes: list[str] = []
        self._principal, self._environ = principal, environ
        for file, content in files:
            documents = source.read(file, content)
            if not any(document.value for document in documents):
                self.notes.append(f"{file} is empty.")
            for document in documents:
                for name, section in document.items(_SECTIONS):
                    self._read(name, section)

    def _read(self, name: str, section: Entry) -> None:
        if name in _SETTINGS:
            self._read_settings(_SETTINGS[name], _ENVIRONMENT.get(name, {}), section)
        elif name in ("capabilities", "tools"):
            self._read_capabilities(section)
        elif name == "principals":
            for wish, key, entry in _fields(self.principals, section, "name", self._principal.__struct_fields__):
                wish.set(key, entry.checked(_types(self._principal)[key]))
        elif name == "agents":
            for wish, key, entry in _fields(self.agents, section, "agent_id", ExternalAgent.__struct_fields__):
                secret = key == "credentials"
                wish.set(key, self._credentials(entry) if secret else entry.checked(_types(ExternalAgent)[key]))
        else:
            for key, entry in section.items():
                if (name, key) == ("timeouts", "default_ms"):
                    _override(_wish(self.routing, "", entry), Settings, "timeout_ms", entry)
                else:
                    policy_field = "timeout_ms" if name == "timeouts" else "rate_limit"
                    _override(_wish(self.capabilities, key, entry), Policy, policy_field, entry)

    def _read_settings(self, settings: dict[str, str], environment: dict[str, str], section: Entry) -> None:
        for key, entry in section.items([*settings, *environment]):
            if key in environment:
                where = f"{entry.file}, line {entry.line}"
                self.notes.append(f"{where}: `{entry.path}` belongs to the environment: {environment[key]}.")
            elif key == "retry_limit" and entry.value is not None:
                _wish(self.routing, "", section).set(settings[key], entry.checked(_Retries) + 1)
            else:
                _override(_wish(self.routing, "", section), Settings, settings[key], entry)

    def _read_capabilities(self, section: Entry) -> None:
        for wish, key, entry in _fields(self.capabilities, section, "name", (*Policy.__struct_fields__, "params")):
            if key != "params":
                _override(wish, Policy, key, entry)
            elif "input_schema" in wish.entry.value:
                raise entry.problem("`params` is the short form of `input_schema`; give only one of them.")
            else:
                wish.set("input_schema", params.schema_of(entry))
            if key == "input_schema" and entry.value is not None:
                params.usable(entry.value, entry)

    def _credentials(self, section: Entry) -> dict[str, str]:
        headers = {}
        for header, entry in section.items():
            if not isinstance(entry.value, dict):
                headers[header] = entry.checked(str)
            for _, variable in entry.items(["env"]) if isinstance(entry.value, dict) else ():
                if self._environ is None:
                    raise variable.problem("Only the `reach apply` command reads the environment.")
                if variable.checked(str) not in self._environ:
                    raise variable.problem(f"The variable {variable.value} is not set.")
                headers[header] = self._environ[variable.value]
        return headers


def _wish(wishes: dict[str, Wish], name: str, entry: Entry) -> Wish:
    wish = wishes.setdefault(name, Wish(entry))
    wish.entry = entry
    return wish


def _fields(
    wishes: dict[str, Wish], section: Entry, id_key: str, known: tuple[str, ...]
) -> Iterator[tuple[Wish, str, Entry]]:
    """A section is a mapping by name, or a list whose items hold their names."""
    listed, seen = isinstance(section.value, list), set()
    for name, thing in (("", item) for item in section.elements()) if listed else section.items():
        entries = dict(thing.items([id_key, *known] if listed else [key for key in known if key != id_key]))
        if listed and id_key not in entries:
            raise thing.problem(f"`{id_key}` is missing.")
        own_name = entries.pop(id_key).checked(str) if listed else name
        if own_name in seen:
            raise thing.problem(f"`{own_name}` is listed twice.")
        seen.add(own_name)
        wish = _wish(wishes, own_name, thing)
        yield from ((wish, key, entry) for key, entry in entries.items())


def _override(wish: Wish, kind: type[Policy | Settings], name: str, entry: Entry) -> None:
    """A null gives the field back to its default. A key with no value is more likely an unfinished line."""
    if entry.value is None and entry.node.value == "":
        raise entry.problem("The value is missing; write `null` to restore the default.")
    wish.set(name, None if entry.value is None else entry.checked(_types(kind)[name]))


@functools.cache
def _types(kind: Any) -> dict[str, Any]:
    return {info.name: info.type for info in msgspec.structs.fields(kind)}
