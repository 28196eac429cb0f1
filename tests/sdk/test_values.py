import dataclasses
import enum
import json
import re
import uuid
from datetime import date, datetime
from decimal import Decimal

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_reach import NotJSON
from agent_reach.values import decode, encode, request_json, result_json

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(documents)
def test_json_values_pass_unchanged(value):
    assert json.dumps(decode(encode(request_json(value, "payload")))) == json.dumps(value)
    assert json.loads(result_json(value)) == value


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (datetime(2030, 1, 1), "is of type datetime, which is not JSON: send value.isoformat()"),
        (b"\xff", "is of type bytes, which is not JSON"),
        (float("nan"), "is nan, which is not JSON"),
        (Decimal("Infinity"), "is Infinity, which is not JSON"),
        ("\ud800", "holds a lone surrogate"),
        (object(), "is of type object"),
    ],
)
def test_a_value_that_is_not_json_is_named_with_its_path(value, message):
    with pytest.raises(NotJSON, match=re.escape(f"payload['rows'][1]['at'] {message}")):
        request_json({"rows": [{}, {"at": value}]}, "payload")


def test_a_value_that_contains_itself_is_refused():
    loop = {}
    loop["self"] = loop
    with pytest.raises(NotJSON, match="contains itself"):
        request_json(loop, "payload")


def test_models_dataclasses_enums_and_decimals_have_a_json_form():
    class Colour(enum.StrEnum):
        RED = "red"

    class Order(pydantic.BaseModel):
        due: date = pydantic.Field(alias="dueOn")

    @dataclasses.dataclass
    class Line:
        price: Decimal

    value = {1: Colour.RED, "order": Order(dueOn=date(2030, 1, 2)), "lines": (Line(Decimal("0.10")),)}
    expected = b'{"1":"red","order":{"dueOn":"2030-01-02"},"lines":[{"price":0.10}]}'
    assert encode(request_json(value, "payload")) == expected


def test_a_result_takes_the_usual_text_forms():
    result = [date(2030, 1, 2), uuid.UUID(int=1), {3}, float("nan"), "a\ud800", b"hi"]
    assert json.loads(result_json(result)) == ["2030-01-02", str(uuid.UUID(int=1)), [3], "nan", "a\\ud800", "aGk="]
