"""Agents write schemas and callers write payloads. Neither may stall, exhaust or steer a web process."""

import json
import math
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated, Literal

import pydantic
import pytest

from dispatch.rules.contracts import Contract
from dispatch.rules.schema_cost import Survey

ROOT = {"$ref": "#"}
DECIMAL_TEXT = {"type": "string", "pattern": r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"}  # as pydantic 2.12 writes it
NOISE = "".join(random.Random(1).choices("ab", k=900_000))


class Line(pydantic.BaseModel):
    price: Annotated[Decimal, pydantic.WithJsonSchema({"anyOf": [{"type": "number"}, DECIMAL_TEXT]})]
    tags: set[str] = set()


class Tree(pydantic.BaseModel):
    line: Line | None = None
    next: "Tree | None" = None
    notes: list[str] | None = None


class Sum(pydantic.BaseModel):
    kind: Literal["sum"]
    of: "list[Sum | Product | int]"


class Product(pydantic.BaseModel):
    kind: Literal["product"]
    of: "list[Sum | Product | int]"


def nest(levels, wrap, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


def doubling(keyword, levels=40):
    steps = {f"d{n}": {keyword: [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": steps | {f"d{levels}": {"type": "string"}}, "$ref": "#/$defs/d0"}


def field(schema):
    return {"properties": {"a": schema}}


def many(item, count):
    return '{"a":[' + ",".join(item.replace("N", str(n)) for n in range(count)) + "]}"


@pytest.fixture
def store(capped, name):
    return lambda schema: capped.put(f"/capabilities/{name}", json={"input_schema": schema})


@pytest.fixture
def send(capped, name):
    def send(payload):
        text = payload if isinstance(payload, str) else json.dumps(payload, separators=(",", ":"))
        return capped.post("/tasks", content=f'{{"target_capability":"{name}","payload":{text}}}').json()

    return send


def test_a_reference_is_never_fetched(capped, store, name, new_agent, tmp_path):
    server, file = new_agent({"type": "object"}), tmp_path / "schema.json"
    file.write_text("{}")  # were either read, the schema would be usable
    for address in (server.url, file.as_uri()):
        for schema in (
            {"$ref": address},
            {"$schema": address},
            {"$dynamicRef": address},
            {"$id": address.rpartition("/")[0] + "/own", **field({"$ref": "schema.json"})},
        ):
            definitions = [{"name": name, "input_schema": schema}]
            for refused in (
                store(schema),
                capped.put(f"/capabilities/{name}", json={"version_schemas": {"2": schema}}),
                capped.post("/agents", json={"agent_id": name, "skills": [name], "capabilities": definitions}),
            ):
                assert refused.status_code == 422 and "is not a usable JSON Schema" in refused.text, schema
    assert not server.deliveries


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (ROOT, "loop"),
        ({"$defs": {"a": {"allOf": [{"$ref": "#/$defs/b"}]}, "b": {"not": {"$ref": "#/$defs/a"}}}}, "loop"),
        *((doubling(keyword), "10,000 subschemas") for keyword in ("allOf", "anyOf", "oneOf")),
        (nest(101, lambda inner: {"not": inner}, {}), "deeper than 100"),
        ({"description": "x" * 300_000}, "limit is 262144"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "regex"),
        ({"pattern": "("}, "regex"),
        ({"type": "text"}, "not a usable"),
        ({"$ref": "#/nowhere"}, "nowhere"),
    ],
)
def test_a_bad_schema_is_refused_when_it_is_stored(capped, store, name, schema, cause):
    detail = store(schema).json()["detail"]
    assert cause in detail and "`input_schema`" in detail
    assert capped.get(f"/capabilities/{name}").status_code == 404


DEEP = '{"a":' * 90 + "1" + "}" * 90
COSTLY = {
    "recursion that doubles": ({"type": "object", "anyOf": [field(ROOT)] * 2}, DEEP, "payload_invalid"),
    "recursion by anchor": (
        {"$anchor": "x", "type": "object", "anyOf": [field({"$ref": "#x"})] * 2},
        DEEP,
        "payload_invalid",
    ),
    "a deep fault in a large tree": (
        Tree.model_json_schema(),
        nest(90, lambda inner: {"next": inner}, {"next": 1, "notes": ["x"] * 200_000}),
        "payload_invalid",
    ),
    "very many faults": (field({"items": {"required": list("abcdefghijk")}}), many("{}", 300_000), "payload_invalid"),
    "unique objects": (field({"uniqueItems": True}), many('{"a":N}', 70_000), None),
    "unique big numbers": (field({"uniqueItems": True}), many("1" + "0" * 20 + "N", 35_000), "too_large"),
    "a pattern that would backtrack": (field({"pattern": "^(a+)+$"}), {"a": "a" * 900_000 + "!"}, "payload_invalid"),
    "a pattern of many states": (field({"pattern": "[ab]*a[ab]{3000}[cd]"}), {"a": NOISE}, "too_large"),
    "a pattern that refers back": (field({"pattern": r"^(a+)+\1b$"}), {"a": "a" * 5000}, "payload_invalid"),
    "a huge exponent": (field({"multipleOf": 0.1, "minimum": 1, "type": "integer"}), '{"a":1e999999999}', None),
    "many exponents": (field({"uniqueItems": True}), many("1e-9N", 400), "too_large"),
    "a tiny exponent": (field({"multipleOf": 3, "minimum": 1}), '{"a":1e-999999999}', "payload_invalid"),
}


@pytest.mark.parametrize("case", COSTLY)
def test_a_costly_check_ends_and_the_next_works(store, send, case):
    schema, payload, expected = COSTLY[case]
    assert store(schema).is_success
    assert send(payload).get("code") == expected
    assert send({})["status"] == "pending"


def test_other_requests_are_served_during_a_costly_check(capped, store, send):
    schema, payload, _ = COSTLY["unique big numbers"]
    store(schema)
    with ThreadPoolExecutor() as threads:
        costly, served = threads.submit(send, payload), 0
        while not costly.done():
            served += send({})["status"] == "pending"
    assert costly.result()["code"] == "too_large" and served > 20


def test_a_costly_fallback_schema_holds_a_worker_up_only_once():
    contract = Contract(field({"uniqueItems": True}))
    large = {"a": list(range(30_000))}
    assert contract.accepts(large)
    assert not contract.accepts({"a": [10**30 + n for n in range(30_000)]})
    assert not contract.accepts(large) and contract.accepts({"a": [1, 2]})


def test_pydantic_s_schemas_work_and_name_the_bad_field(store, send):
    assert store(Tree.model_json_schema()).is_success
    assert send({"next": {"line": {"price": "12.50", "tags": ["a"]}}})["status"] == "pending"
    errors = send({"next": {"line": {"price": "twelve", "tags": ["a", "a"]}, "notes": ["a", 1]}})["errors"]
    paths = {"payload.next.line.price", "payload.next.line.tags", "payload.next.notes[1]"}
    assert {error["path"] for error in errors} == paths


def test_a_recursive_union_works_at_any_depth(store, send):
    assert store(Sum.model_json_schema()).is_success
    for leaf, expected in ((1, None), ("one", "payload_invalid")):
        payload = {"kind": "sum", "of": [nest(45, lambda inner: {"kind": "product", "of": [inner]}, leaf)]}
        assert send(payload).get("code") == expected


def test_a_schema_keeps_big_integers_and_nul(capped, store, send, name):
    schema = {"properties": {"a\0": {"const": 10**40, "description": "\0"}}}
    assert store(schema).json()["input_schema"] == schema == capped.ok("GET", f"/capabilities/{name}")["input_schema"]
    assert send({"a\0": 10**40})["status"] == "pending"
    assert send({"a\0": 10**40 + 1})["errors"][0]["path"] == "payload.a\0"


def test_an_ordinary_schema_is_checked_in_place_and_a_doubtful_one_is_not():
    class Address(pydantic.BaseModel):
        postcode: str = pydantic.Field(pattern=r"^\d{5}(-\d{4})?$")
        kind: Literal["home", "work"]

    class Customer(pydantic.BaseModel):
        age: int = pydantic.Field(ge=0)
        addresses: list[Address] | None

    assert Survey(Customer.model_json_schema()).cost() < 2000
    for schema in (field(ROOT), {"$ref": "#x"}, {"unevaluatedItems": False}, {"pattern": "(a{99}){99}"}):
        assert Survey(schema).cost() == math.inf
