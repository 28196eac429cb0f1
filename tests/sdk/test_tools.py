from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from agent_reach import Reject
from agent_reach.serving.tools import Tool
from dispatch.rules.contracts import Contract


class Line(BaseModel):
    price: Decimal = Field(max_digits=30, decimal_places=6)
    due: date | None = None


def tool(function):
    return Tool(function, {"name": "x", "side_effect": None, "timeout_ms": None})


def test_the_schema_follows_the_hints():
    def order(
        lines: list[Line], kind: Literal["a", "b"] = "a", count: Annotated[int, Field(ge=1, description="How many")] = 1
    ): ...

    schema = tool(order).definition["input_schema"]
    assert schema["required"] == ["lines"]
    assert schema["properties"]["count"] == {"default": 1, "description": "How many", "minimum": 1, "type": "integer"}
    contract = Contract(schema)
    assert contract.accepts({"lines": [{"price": "1.50"}], "kind": "b"})
    for wrong in ({}, {"lines": [{}]}, {"lines": [], "kind": "c"}, {"lines": [], "cuont": 2}):
        assert not contract.accepts(wrong)


def test_a_decimal_never_passes_through_a_float():
    def pay(line: Line, rate: float): ...

    paying = tool(pay)
    arguments = paying.arguments(paying.decode(b'{"line": {"price": 12345678901234567890.123456}, "rate": 0.5}'))
    assert arguments["line"].price == Decimal("12345678901234567890.123456")
    assert type(arguments["rate"]) is float


def test_any_parameter_name_works_and_kwargs_take_the_rest():
    def odd(schema: str, _copy: int, model_config=None, limit: int = Field(3, le=5), **rest): ...

    arguments = tool(odd).arguments({"schema": "s", "_copy": 1, "argument_0": "kept", "键": 2})
    assert arguments == {"schema": "s", "_copy": 1, "model_config": None, "limit": 3, "argument_0": "kept", "键": 2}


def test_a_payload_that_does_not_fit_is_rejected_with_its_path():
    def order(lines: "list[Line]"): ...

    with pytest.raises(Reject, match=r"payload\.lines\.0\.due: Input should be a valid date"):
        tool(order).arguments({"lines": [{"price": 1, "due": "soon"}]})


def test_positional_parameters_are_refused_at_once():
    with pytest.raises(TypeError, match=r"cannot take `\*parts`"):
        tool(lambda *parts: None)
