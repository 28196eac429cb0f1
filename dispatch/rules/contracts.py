"""A capability's JSON Schema, compiled and applied."""

import itertools
from typing import Any

import jsonschema_rs

from dispatch.rules.problems import Problem

MAX_REPORTED = 20


class Contract:
    def __init__(self, schema: dict[str, Any], field: str = "input_schema") -> None:
        try:
            # Agents write schemas, so nothing is fetched and patterns run in linear time.
            self._validator = jsonschema_rs.validator_for(
                schema, offline=True, mask="the value", pattern_options=jsonschema_rs.RegexOptions()
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0]
            raise Problem(
                "invalid_request",
                f"`{field}` is not a usable JSON Schema: {cause}. "
                "References must be local, and patterns may not look around or refer back.",
            ) from None

    def accepts(self, payload: dict[str, Any]) -> bool:
        return self._validator.is_valid(payload)

    def check(self, payload: dict[str, Any]) -> None:
        if self.accepts(payload):
            return
        errors = [
            {"path": _path(error), "message": error.message[:300]}
            for error in itertools.islice(self._validator.iter_errors(payload), MAX_REPORTED)
        ]
        faults = "; ".join(f"{error['path']}: {error['message']}" for error in errors[:3])
        raise Problem("payload_invalid", f"The payload does not fit the capability's schema. {faults}.", errors=errors)


def _path(error: jsonschema_rs.ValidationError) -> str:
    steps = list(error.instance_path)
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        steps.append(error.kind.property)
    return "payload" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
