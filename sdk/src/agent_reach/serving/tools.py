"""A function as a capability: its type hints give the schema, and turn payloads into arguments."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

import pydantic
from pydantic.json_schema import GenerateJsonSchema

from agent_reach import values
from agent_reach.errors import Reject

_BACKTRACKING = re.compile(r"\(\?<?[=!]|\\[1-9]")


class _Schemas(GenerateJsonSchema):
    """Also notes whether any field, however deep, is a Decimal."""

    has_decimals = False

    def decimal_schema(self, schema: Any) -> Any:
        self.has_decimals = True
        return super().decimal_schema(schema)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class Tool:
    def __init__(self, function: Callable[..., Any], definition: dict[str, Any]) -> None:
        self.function = function
        self.is_async = inspect.iscoroutinefunction(function)
        self.read_only = definition["side_effect"] is False
        self.timeout_ms: int | None = definition["timeout_ms"]
        self._model = _arguments_model(function)
        self._names = {name: field.alias or name for name, field in self._model.model_fields.items()}
        generator = _Schemas()
        schema = _without_backtracking(generator.generate(self._model.__pydantic_core_schema__))
        del schema["title"]
        schema["x-blob-fields"] = True  # The service may let oversized fields through by reference.
        # Passing through a float would round an amount of money.
        self.decode = values.decode_exactly if generator.has_decimals else values.decode
        fields = {**definition, "input_schema": schema}
        self.definition = {name: value for name, value in fields.items() if value is not None}

    def arguments(self, payload: Any) -> dict[str, Any]:
        try:
            checked = self._model.model_validate(payload, strict=False)
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, ('payload', *fault['loc'])))}: {fault['msg']}" for fault in error.errors())
            raise Reject("; ".join(faults)) from None
        return {**(checked.model_extra or {}), **{name: getattr(checked, field) for field, name in self._names.items()}}


def _arguments_model(function: Callable[..., Any]) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    takes_any = False
    for number, parameter in enumerate(inspect.signature(function, eval_str=True).parameters.values()):
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"Payload fields are keyword arguments, so a tool cannot take `{parameter}`.")
        if parameter.kind == parameter.VAR_KEYWORD:
            takes_any = True
            continue
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under its own name, a parameter such as `schema` or `copy` would collide with the model's methods.
        hint = Annotated[hint | None if default is None else hint, pydantic.Field(alias=parameter.name)]
        fields[f"argument_{number}"] = (hint, default)
    config = pydantic.ConfigDict(extra="allow" if takes_any else "forbid")
    return pydantic.create_model("Payload", __config__=config, __module__=function.__module__, **fields)


def _without_backtracking(schema: Any) -> Any:
    """The service refuses patterns that look around or refer back. They are still checked here."""
    if isinstance(schema, list):
        return [_without_backtracking(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        name: _without_backtracking(value)
        for name, value in schema.items()
        if not (name == "pattern" and isinstance(value, str) and _BACKTRACKING.search(value))
    }
