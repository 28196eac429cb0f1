import json

import pytest
from a2a.types import Message, Part
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.rules import documents
from dispatch.transports.a2a_parts import to_json, to_part, with_integers

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8)


def there_and_back(text):
    sent = Message(parts=[to_part(text)]).SerializeToString()
    return documents.decode(to_json([Message.FromString(sent).parts]))


@settings(derandomize=True, max_examples=200, database=None)
@given(values)
def test_a_value_survives_a_part(value):
    assert there_and_back(json.dumps(value)) == documents.decode(json.dumps(value))


@pytest.mark.parametrize(
    "text",
    ["[0.10000000000000000000001]", "[1e400]", *('{"a":' * depth + "1" + "}" * depth for depth in (24, 33, 100))],
)
def test_what_protobuf_cannot_hold_survives_too(text):
    assert there_and_back(text) == documents.decode(text)


def test_only_whole_numbers_lose_their_point():
    assert bytes(with_integers(rb'[3.0,3.05,3.0e2,"\"3.0","\\",-1.0]')) == rb'[3,3.05,3.0e2,"\"3.0","\\",-1]'


def test_chunks_of_text_are_joined_and_artifacts_listed():
    file = Part(raw=b"hi", filename="a.txt", media_type="text/plain")
    assert json.loads(to_json([[Part(text="你"), Part(text="好")], [file]])) == [
        "你好",
        {"filename": "a.txt", "media_type": "text/plain", "base64": "aGk="},
    ]
