import httpx
import pytest

from dispatch.rules import tool_names
from tests.support import Reply
from tests.support.protocols import mcp_client

both_eras = pytest.mark.parametrize("mode", ["auto", "legacy"])
EXACT = '{"z":123456789012345678901234567890,"a":0.10000000000000000000001,"文":"\\u0000"}'


@both_eras
async def test_the_keys_capabilities_are_its_tools(stack, api, admin, name, echo, mode):
    schema = {"properties": {"n": {"type": "integer"}, "anything": True}, "required": ["n"]}
    admin.ok("PUT", f"/capabilities/{name}摘要", {"input_schema": schema})
    admin.ok("PUT", f"/capabilities/other{name}", {})
    async with mcp_client(stack.url, api.key, mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        result = await client.call_tool(echo.capability, {"n": 2**70, "text": "你好"})
        invalid = await client.call_tool(chinese := tool_names.for_mcp(f"{name}摘要"), {"n": "x"})
    assert set(tools) == {echo.capability, chinese, "reach_get_task", "reach_cancel_task"}
    assert tools[echo.capability].annotations.read_only_hint and not tools[chinese].annotations.read_only_hint
    assert (tools[chinese].title, tools[chinese].input_schema["required"]) == (f"{name}摘要", ["n"])
    assert not result.is_error and result.structured_content == {"echo": {"n": 2**70, "text": "你好"}}
    assert api.task(result.meta["agent-reach/task"]["task_id"])["source"] == name
    assert invalid.is_error and "payload.n" in invalid.content[0].text


@both_eras
async def test_a_call_that_outlasts_the_wait_is_followed_or_cancelled(stack, api, echo, mode):
    echo.reply = Reply("done", hang=True)
    async with mcp_client(stack.url, api.key, wait=0.05, mode=mode) as client:
        first, second = [await client.call_tool(echo.capability) for _ in range(2)]
        cancelled = await client.call_tool("reach_cancel_task", {"task_id": second.structured_content["task_id"]})
    assert not first.is_error and "reach_get_task" in first.content[0].text
    assert not cancelled.is_error and cancelled.structured_content["status"] == "cancelled"
    echo.reply = "done"
    echo.release()
    async with mcp_client(stack.url, api.key, mode=mode) as client:
        followed = await client.call_tool("reach_get_task", {"task_id": first.structured_content["task_id"]})
    assert followed.content[0].text == "done"


async def test_a_parked_call_gives_its_id_and_a_failed_one_its_error(stack, api, admin, echo):
    echo.reply = Reply({"error": "no such order", "retryable": False}, status=400)
    admin.ok("PUT", f"/capabilities/{echo.capability}", {"requires_approval": True})
    async with mcp_client(stack.url, api.key) as client:
        parked = (await client.call_tool(echo.capability)).structured_content
        admin.ok("POST", f"/tasks/{parked['task_id']}/resolve", {"action": "approve"})
        failed = await client.call_tool(parked["follow_with"], {"task_id": parked["task_id"]})
    assert (parked["status"], parked["reason"]) == ("manual", "needs_approval")
    assert failed.is_error and "no such order" in failed.content[0].text


async def test_allow_lists_hold_and_denials_are_audited(stack, api, admin, name, echo):
    stranger, task = stack.key(f"x{name}", call="nothing"), api.run(echo.capability)
    async with mcp_client(stack.url, stranger.key) as client:
        refusals = [await client.call_tool(echo.capability)]
        refusals += [
            await client.call_tool(f"reach_{verb}_task", {"task_id": task["task_id"]}) for verb in ("get", "cancel")
        ]
    assert [refusal.structured_content["code"] for refusal in refusals] == ["not_allowed", "not_found", "not_found"]
    [denial] = admin.ok("GET", "/audit", principal=stranger.name, action="denied")["items"]
    assert denial["capability"] == echo.capability
    assert httpx.post(f"{stack.url}/mcp", json={}, trust_env=False).status_code == 401


async def test_meta_makes_a_call_safe_to_repeat(stack, api, name, echo):
    async with mcp_client(stack.url, api.key) as client:
        meta = {"agent-reach/task": {"task_id": name, "priority": 9}}
        results = [await client.call_tool(echo.capability, {"n": 1}, meta=meta) for _ in range(2)]
        misspelt = await client.call_tool(echo.capability, meta={"agent-reach/task": {"taskid": name}})
    assert results[0] == results[1] and echo.task_ids == [name] and api.task(name)["priority"] == 9
    assert misspelt.is_error and "taskid" in misspelt.content[0].text


def test_json_stays_exact_and_no_session_is_needed(stack, api, echo):
    echo.reply = Reply(EXACT.encode())
    body = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"%s","arguments":%s}}'
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    response = api.post(f"{stack.url}/mcp", content=body % (echo.capability, EXACT), headers=headers)
    assert EXACT.encode() in echo.deliveries[0].raw
    assert response.json()["result"]["content"][0]["text"] == EXACT and "mcp-session-id" not in response.headers
    refused = api.post(f"{stack.url}/mcp", content=body % (echo.capability, '{"n":NaN}'), headers=headers)
    assert "invalid_json" in refused.text and len(echo.deliveries) == 1
