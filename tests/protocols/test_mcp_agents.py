import gzip
import json
from typing import Annotated

import anyio
import pytest
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.responses import Response

from tests.support import free_port, wait_for
from tests.support.protocols import answering

SECRET = "Bearer very-secret-token"


@pytest.fixture
def server(serve, admin, name):
    tools, calls = MCPServer("orders", log_level="ERROR"), []

    @tools.tool(f"{name}.add", "Adds.", description="Adds one.", annotations=ToolAnnotations(read_only_hint=True))
    async def add(n: int) -> dict[str, int]:
        calls.append(n)
        if n < 0:
            raise ToolError("n is negative")
        await anyio.sleep(60 if n == 0 else 0)
        return {"sum": n + 1}

    @tools.tool(f"{name}/greet", structured_output=False)
    def greet(who: Annotated[str, Field(json_schema_extra={"pattern": "^(?!x)"})]) -> str:
        return f"你好 {who}"

    served = serve(lambda url: tools.streamable_http_app())
    served.calls = calls
    served.profile = {"agent_id": name, "kind": "mcp", "endpoint": f"{served.url}/mcp"}
    admin.ok("POST", "/agents/external", served.profile | {"credentials": {"Authorization": SECRET}})
    return served


def first_attempt(api, task):
    return wait_for(lambda: [attempt for attempt in api.task(task)["attempts"] if attempt["outcome"]])[0]


@pytest.mark.parametrize("handshake", [False, True])
def test_tools_become_capabilities_with_side_effects(api, name, server, handshake):
    if handshake:
        server.intercept = answering(b"server/discover", 400)
    capability = api.ok("GET", f"/capabilities/{name}.add")
    assert capability["side_effect"] and capability["description"] == "Adds one."
    assert api.post("/tasks", json={"target_capability": f"{name}.add", "payload": {}}).status_code == 422
    assert api.run(f"{name}.add", {"n": 2**70})["result"] == {"sum": 2**70 + 1}
    assert api.run(f"{name}.greet", {"who": "Li"})["result"] == "你好 Li"
    assert api.ok("GET", f"/capabilities/{name}.greet")["input_schema"]["required"] == ["who"]
    failed = api.run(f"{name}.add", {"n": -1})
    assert failed["status"] == "failed" and "n is negative" in failed["error"]
    assert all(headers["authorization"] == SECRET for headers, _ in server.requests)
    assert any("mcp-session-id" in headers for headers, _ in server.requests) == handshake


def test_only_an_admin_makes_a_tool_read_only(admin, name, server):
    admin.ok(
        "POST", "/agents/external", server.profile | {"capabilities": [{"name": f"{name}.add", "side_effect": False}]}
    )
    assert not admin.ok("GET", f"/capabilities/{name}.add")["side_effect"]


def test_a_failed_handshake_is_refused(api, name, server):
    server.intercept = answering(b"", 500)
    task = api.submit(f"{name}.add", {"n": 1})
    attempt = first_attempt(api, task)
    assert attempt["outcome"] == "refused" and "HTTP 500" in attempt["error"]
    server.intercept = lambda headers, body: None
    assert api.wait_status(task, "succeeded")["effect_possible"] is False and server.calls == [1]


def test_a_call_that_times_out_is_unknown_and_not_repeated(api, admin, name, server):
    api.run(f"{name}.add", {"n": 1})
    admin.ok("PUT", f"/capabilities/{name}.add", {"timeout_ms": 1500})
    task = api.run(f"{name}.add", {"n": 0})
    assert (task["status"], task["reason"], server.calls) == ("manual", "outcome_unknown", [1, 0])


@pytest.mark.parametrize(
    ("status", "outcome"), [(502, "unknown"), (429, "refused"), (401, "errored"), (307, "errored")]
)
def test_http_errors_mean_what_they_mean_for_any_agent(api, name, server, status, outcome):
    server.intercept = answering(
        b"tools/call", status, f"bad key {SECRET[7:]}", location="/mcp?moved", **{"retry-after": "60"}
    )
    task = api.submit(f"{name}.add", {"n": 1})
    attempt = first_attempt(api, task)
    api.post(f"/tasks/{task['task_id']}/cancel")
    assert (attempt["outcome"], attempt["agent_status"]) == (outcome, status) and SECRET[7:] not in attempt["error"]
    assert sum(b"tools/call" in body for _, body in server.requests) <= len(api.task(task)["attempts"])


def test_a_huge_reply_is_cut_off(api, name, server):
    huge = Response(
        gzip.compress(b" " * 20_000_000), headers={"content-encoding": "gzip"}, media_type="application/json"
    )
    server.intercept = lambda headers, body: huge if b"tools/call" in body else None
    task = api.run(f"{name}.add", {"n": 1})
    assert task["reason"] == "outcome_unknown" and "over 8 MiB" in json.dumps(task["attempts"])


def test_a_server_that_does_not_answer_is_not_added(admin, name):
    profile = {"agent_id": name, "kind": "mcp", "endpoint": f"http://127.0.0.1:{free_port()}/mcp"}
    response = admin.post("/agents/external", json=profile)
    assert response.status_code == 422 and "Cannot connect" in response.json()["detail"]
