import httpx
import pytest
from a2a import types
from a2a.client.card_resolver import parse_agent_card
from a2a.types import TaskState
from a2a.utils import errors
from django.utils import timezone
from google.protobuf.json_format import MessageToDict

from dispatch.models import ApiKey
from tests.support import Reply
from tests.support.protocols import a2a_client, a2a_request, mcp_client

both_versions = pytest.mark.parametrize("version", ["1.0", "0.3"])


def card(stack, version="1.0"):
    found = parse_agent_card(httpx.get(f"{stack.url}/.well-known/agent-card.json", trust_env=False).json())
    [chosen] = [MessageToDict(each) for each in found.supported_interfaces if each.protocol_version == version]
    return parse_agent_card(MessageToDict(found) | {"supportedInterfaces": [chosen]})


async def send(client, request):
    [reply] = [reply async for reply in client.send_message(request)]
    return reply.task


async def test_only_the_extended_card_names_capabilities(stack, api, name, echo):
    assert name not in httpx.get(f"{stack.url}/.well-known/agent-card.json", trust_env=False).text
    async with a2a_client(stack.url, api.key) as client:
        extended = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
    assert [(skill.id, skill.description) for skill in extended.skills] == [(echo.capability, "Says it back.")]
    assert httpx.post(f"{stack.url}/a2a", json={}, trust_env=False).status_code == 401


@both_versions
async def test_send_and_get_and_a_repeated_message_makes_no_second_task(stack, api, name, echo, version):
    request = a2a_request(echo.capability, {"n": 3, "text": "你好"}, context_id=name)
    async with a2a_client(card(stack, version), api.key, streaming=False) as client:
        task, again = await send(client, request), await send(client, request)
        assert await client.get_task(types.GetTaskRequest(id=task.id)) == task == again
        with pytest.raises(errors.InvalidParamsError, match="task_id_conflict"):
            await send(client, a2a_request(echo.capability, {"n": 4}, message_id=request.message.message_id))
    assert task.status.state == TaskState.TASK_STATE_COMPLETED and echo.task_ids == [task.id]
    assert MessageToDict(task.artifacts[0].parts[0].data) == {"echo": {"n": 3, "text": "你好"}}
    assert task.context_id == api.task(task.id)["trace_id"] == name
    assert type(echo.deliveries[0]["payload"]["n"]) is int


@both_versions
async def test_a_stream_gives_the_task_then_its_result_then_its_end(stack, api, echo, version):
    async with a2a_client(card(stack, version), api.key) as client:
        events = [event async for event in client.send_message(a2a_request(echo.capability, {"n": 1}))]
    assert events[0].task.status.state == TaskState.TASK_STATE_SUBMITTED
    assert MessageToDict(events[-2].artifact_update.artifact.parts[0].data) == {"echo": {"n": 1}}
    assert events[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED


async def test_a_parked_task_is_followed_to_its_end(stack, api, admin, echo):
    admin.ok("PUT", f"/capabilities/{echo.capability}", {"requires_approval": True})
    async with a2a_client(stack.url, api.key) as client:
        task = await send(client, a2a_request(echo.capability, {}))
        assert task.status.state == TaskState.TASK_STATE_WORKING
        assert "needs_approval" in task.status.message.parts[0].text
        events = client.subscribe(types.SubscribeToTaskRequest(id=task.id))
        assert (await anext(events)).task.id == task.id
        admin.ok("POST", f"/tasks/{task.id}/resolve", {"action": "approve"})
        assert [event async for event in events][-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED


async def test_a_stream_ends_with_its_key(stack, api, name, echo):
    echo.reply = Reply(hang=True)
    async with a2a_client(stack.url, api.key) as client:
        events = client.send_message(a2a_request(echo.capability, {}))
        await anext(events)
        ApiKey.objects.filter(principal=name).update(revoked_at=timezone.now())
        with pytest.raises(errors.A2AError, match="revoked"):
            [event async for event in events]


async def test_cancel_list_and_other_principals(stack, api, name, echo):
    echo.reply = Reply(hang=True)
    stranger = stack.key(f"x{name}", call="nothing")
    async with (
        a2a_client(stack.url, api.key, streaming=False, polling=True) as client,
        a2a_client(stack.url, stranger.key) as other,
    ):
        task, kept = [await send(client, a2a_request(echo.capability, {})) for _ in range(2)]
        cancel = types.CancelTaskRequest(id=task.id)
        with pytest.raises(errors.TaskNotFoundError):
            await other.cancel_task(cancel)
        with pytest.raises(errors.TaskNotFoundError):
            await other.get_task(types.GetTaskRequest(id=task.id))
        with pytest.raises(errors.InvalidParamsError, match="not_allowed"):
            await send(other, a2a_request(echo.capability, {}))
        assert not (await other.list_tasks(types.ListTasksRequest())).tasks
        assert (await client.cancel_task(cancel)).status.state == TaskState.TASK_STATE_CANCELED
        with pytest.raises(errors.TaskNotCancelableError):
            await client.cancel_task(cancel)
        first = await client.list_tasks(types.ListTasksRequest(page_size=1))
        second = await client.list_tasks(types.ListTasksRequest(page_token=first.next_page_token))
        cancelled = await client.list_tasks(types.ListTasksRequest(status="TASK_STATE_CANCELED"))
    assert [[each.id for each in page.tasks] for page in (first, second, cancelled)] == [
        [kept.id],
        [task.id],
        [task.id],
    ]


async def test_text_becomes_a_payload_and_numbers_are_never_rounded(stack, api, admin, name, echo):
    async with a2a_client(stack.url, api.key, streaming=False) as client:
        await send(client, a2a_request(None, "hello"))
        exact = await send(client, a2a_request(None, '{"n": 9007199254740993}'))
        await send(client, a2a_request(None, "urgent", {"n": 1}))
        admin.ok("PUT", f"/capabilities/{echo.capability}", {"input_schema": {"required": ["question"]}})
        await send(client, a2a_request(None, "why?"))
        admin.ok("PUT", f"/capabilities/{name}.second", {})
        with pytest.raises(errors.InvalidParamsError, match="`capability`"):
            await send(client, a2a_request(None, "hello"))
    payloads = [delivery["payload"] for delivery in echo.deliveries]
    assert payloads == [{"text": "hello"}, {"n": 9007199254740993}, {"n": 1}, {"question": "why?"}]
    assert echo.deliveries[2]["context"] == {"text": "urgent"}
    assert "9007199254740993" in exact.artifacts[0].parts[0].text


async def test_libraries_load_on_first_use_and_webs_share_no_state(new_stack, new_agent):
    stack = new_stack(webs=2, env={"PYTHONPROFILEIMPORTTIME": "1"})

    def loaded(process):
        imported = {line.rpartition("|")[2].strip() for line in process.output().splitlines()}
        assert "msgspec" in imported
        return {name.partition(".")[0] for name in imported} & {"mcp", "a2a", "fastembed"}

    api = stack.key("both", call="*", serve="*")
    api.register("echo", ["echo"], new_agent().url)
    assert api.run("echo")["status"] == "succeeded" and api.ok("GET", "/discover", q="echo")["items"]
    assert not any(map(loaded, [*stack.webs, *stack.workers]))
    second = card(stack)
    second.supported_interfaces[0].url = f"{stack.urls[1]}/a2a?wait=0"
    async with a2a_client(second, api.key, streaming=False) as client:
        task = await send(client, a2a_request("echo", {"n": 1}))
    async with mcp_client(stack.urls[0], api.key) as client:
        assert (await client.call_tool("reach_get_task", {"task_id": task.id})).structured_content == {"echo": {"n": 1}}
    assert [loaded(process) for process in [*stack.webs, *stack.workers]] == [{"a2a", "mcp"}, {"a2a"}, set()]
