"""Generated requests against the OpenAPI document. For a longer run: FUZZ_EXAMPLES=100 pytest THIS_FILE."""

import json
import os

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from dispatch.api.openapi import document
from tests.support.agent import FakeAgent

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
# These contact, or store, an address from the request. They have directed tests instead.
CONTACTING = {"add_external_agent", "save_channel", "send_test_message", "apply_configuration"}
OPERATIONS = {
    operation["operationId"]: operation for methods in document()["paths"].values() for operation in methods.values()
}
FUZZED = sorted(OPERATIONS.keys() - CONTACTING, key=lambda name: (name.startswith(("delete", "remove")), name))
COMPONENTS = document()["components"]["schemas"]
KNOWN = "known"


def text_of(schema):
    """The schema with all that it refers to."""
    text = json.dumps(schema)
    return text + "".join(text_of(own) for name, own in COMPONENTS.items() if f'/schemas/{name}"' in text)


@pytest.fixture(scope="module")
def target(lone_web):
    """One thing of each kind is named `known`, so that requests get past the 404."""
    admin, sink = lone_web.key(call="*", serve="*", admin=True), FakeAgent().start()
    for name in FUZZED:
        request = text_of([OPERATIONS[name].get("requestBody"), OPERATIONS[name]["parameters"]])
        assert name == "register_agent" or "url" not in request.lower(), f"Pin {name}'s address, or leave it out."
    admin.register(KNOWN, [KNOWN])
    admin.ok("PUT", f"/capabilities/{KNOWN}", {"requires_approval": True})
    admin.submit(KNOWN, task_id=KNOWN, trace_id=KNOWN)
    admin.ok("PUT", f"/users/{KNOWN}", {"role": "viewer"})
    ids = {
        "key_id": lone_web.key(KNOWN).name and admin.ok("GET", f"/principals/{KNOWN}")["keys"][0]["id"],
        "job_id": admin.ok("POST", "/bulk", {"action": "claim", "task_ids": [KNOWN]})["id"],
        "blob_id": admin.post("/blobs", content=b"x").json()["blob_id"],
    }
    schema = schemathesis.openapi.from_dict(admin.ok("GET", "/openapi.json"))
    yield schema, lone_web.url, admin.key, ids, sink
    sink.stop()
    assert not sink.deliveries


def test_the_document_is_valid_openapi(target):
    target[0].validate()
    for schema in COMPONENTS.values():
        jsonschema_rs.meta.validate(schema)
    assert len(OPERATIONS) == sum(map(len, document()["paths"].values()))
    assert all(operation["summary"] for operation in OPERATIONS.values())


@pytest.mark.parametrize(("kind", "path"), [("Policy", f"/capabilities/{KNOWN}"), ("Settings", "/routing")])
def test_a_put_is_documented_as_partial_and_takes_its_own_reply(lone_web, target, kind, path):
    admin = lone_web.key(call="*", admin=True)
    body = jsonschema_rs.validator_for({"$ref": f"#/components/schemas/{kind}Changes", **document()})
    for changes in ({}, {"timeout_ms": None}, {"weights": {"affinity": None}}, None):
        changes = admin.ok("GET", path) if changes is None else changes
        assert body.is_valid(changes)
        assert admin.ok("PUT", path, changes).keys() == COMPONENTS[kind]["properties"].keys()
    assert not any("default" in field for field in COMPONENTS[f"{kind}Changes"]["properties"].values())


@pytest.mark.timeout(120 + 5 * EXAMPLES)
@pytest.mark.parametrize("name", FUZZED)
def test_no_request_fails_the_server_and_every_reply_is_as_documented(target, name):
    schema, url, key, ids, sink = target
    operation = schema.find_operation_by_id(name)
    cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.booleans())
    def run(case, stranger):
        body = case.body if isinstance(case.body, dict) else {}
        if "endpoint" in body:
            body["endpoint"] = sink.url
        if case.query and "wait" in case.query:
            case.query["wait"] = 0
        if not stranger:
            case.path_parameters = {part: ids.get(part, KNOWN) for part in case.path_parameters or ()}
            if "target_capability" in body:
                body["target_capability"] = KNOWN
        response = case.call(url, headers={"Authorization": f"Bearer {key}"}, allow_redirects=False)
        case.validate_response(response, [not_a_server_error, content_type_conformance, response_schema_conformance])
        assert b'"code":"internal_error"' not in response.content
        assert response.status_code != 401 or case.meta.generation.mode.is_negative  # which may drop the key
        assert response.status_code >= 400 or str(response.status_code) in OPERATIONS[name]["responses"]

    run()
