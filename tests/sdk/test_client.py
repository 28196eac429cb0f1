import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import agent_reach
from agent_reach import AgentReachClient, AsyncAgentReachClient, verify_signature
from tests.support import Reply, free_port, wait_for

SDK = str(Path(agent_reach.__file__).parent.parent)


@pytest.fixture
def echo(api, name, new_agent):
    agent = new_agent()
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    api.register(f"{name}-echo", [name], agent.url, capabilities=[{"name": name, "input_schema": schema}])
    return agent


def test_reach_returns_the_result_and_the_agent_sees_everything(client, echo, name):
    payload, metadata = {"n": 10**30, "text": "退款\u0000"}, {"trace_id": f"{name} 追踪", "user": 7}
    task = client.reach(task=name, payload=payload, metadata=metadata, context={"history": ["hi"]})
    assert (task.status, task.result, task.trace_id) == ("succeeded", {"echo": payload}, metadata["trace_id"])
    assert (task.attempts[0].agent_id, task.attempts[0].outcome) == (f"{name}-echo", "succeeded")
    assert (echo.deliveries[0]["metadata"], echo.deliveries[0]["context"]) == (metadata, {"history": ["hi"]})


def test_one_async_client_serves_successive_event_loops(stack, api, echo, name):
    client = AsyncAgentReachClient(stack.url, api_key=api.key)

    async def many():
        return [task.unwrap() for task in await asyncio.gather(*(client.reach(name, {"n": n}) for n in range(20)))]

    assert asyncio.run(many()) == asyncio.run(many()) == [{"echo": {"n": n}} for n in range(20)]


def test_calls_share_a_connection(proxy, api, echo, name):
    client = AgentReachClient(proxy.url, api_key=api.key)
    for _ in range(3):
        client.submit(name)
    assert len({id(request.request.protocol) for request in proxy.deliveries}) == 1


def test_a_lost_answer_is_asked_for_again_and_the_task_runs_once(proxy, api, echo, name):
    proxy.lose_one_answer.add("/tasks")
    task = AgentReachClient(proxy.url, api_key=api.key).reach(name, {"n": 1})
    assert (task.status, len(proxy.deliveries), echo.task_ids) == ("succeeded", 2, [task.task_id])


def test_a_timeout_returns_the_unfinished_task_which_can_be_waited_for(client, echo, name):
    echo.reply = Reply({"late": True}, hang=True)
    task = client.reach(name, timeout=0.1, task_id=f"{name} 任务?#%")
    with pytest.raises(agent_reach.TaskUnfinished):
        task.unwrap()
    echo.release()
    assert client.wait(task).unwrap() == client.get(f"{name} 任务?#%").result == {"late": True}


def test_a_result_that_was_not_kept_is_not_mistaken_for_none(client, echo, name):
    echo.reply = "x" * 2**21
    with pytest.raises(agent_reach.NoResult, match="succeeded, but has no result"):
        client.reach(name).unwrap()


def test_cancelling_is_safe_to_repeat_but_cannot_undo(client, echo, name):
    later = client.submit(name, run_at=datetime.now(UTC) + timedelta(hours=1))
    assert client.cancel(later).status == client.cancel(later.task_id).status == "cancelled"
    with pytest.raises(agent_reach.TaskFailed, match="is cancelled"):
        client.get(later).unwrap()
    with pytest.raises(agent_reach.Conflict, match="already succeeded"):
        client.cancel(client.reach(name))


def test_submit_many_answers_for_each_payload_in_order(client, echo, name):
    first, refused, last = client.submit_many(name, ({"n": n} for n in (1, "two", 3)))
    assert isinstance(refused, agent_reach.PayloadInvalid)
    assert [client.wait(task).result["echo"]["n"] for task in (first, last)] == [1, 3]


def test_discovery(client, echo, name):
    assert [agent["agent_id"] for agent in client.discover(name)] == [f"{name}-echo"]
    assert [capability["name"] for capability in client.capabilities()] == [name]
    assert [capability["name"] for capability in client.discover(q=name)] == [name]
    assert [tool["name"] for tool in client.capabilities("anthropic")] == [name]


def test_refusals_are_typed_and_carry_the_explanation(stack, client, echo, name):
    with pytest.raises(agent_reach.PayloadInvalid, match=r"payload\.n") as caught:
        client.reach(name, {"n": "one"})
    assert (caught.value.status, caught.value.problem["errors"][0]["path"]) == (422, "payload.n")
    with pytest.raises(agent_reach.CapabilityNotFound):
        client.reach(f"{name}x")
    with pytest.raises(agent_reach.NotAllowed):
        client.reach("someone.elses")
    with pytest.raises(agent_reach.NotFound):
        client.get(name)
    with pytest.raises(agent_reach.Unauthenticated):
        AgentReachClient(stack.url, api_key="wrong").get(name)
    with pytest.raises(TypeError, match="Unknown option 'buisness_key'"):
        client.reach(name, buisness_key="x")
    with pytest.raises(agent_reach.NotJSON, match="payload must be a dict"):
        client.reach(name, ["a"])


def test_an_outage_ends_in_an_error_with_the_task_id():
    client = AgentReachClient(f"http://127.0.0.1:{free_port()}", api_key="key", retry_for=0.1)
    with pytest.raises(agent_reach.Unavailable, match="No answer from") as caught:
        client.reach("anything", task_id="mine")
    assert caught.value.task_id == "mine"


def test_a_wrong_endpoint_or_missing_key_is_explained(new_agent):
    with pytest.raises(ValueError, match="REACH_API_KEY"):
        AgentReachClient("http://127.0.0.1:1")
    with pytest.raises(ValueError, match="endpoint must be the service's URL"):
        AgentReachClient("localhost:8080", api_key="key")
    for status in (404, 200):
        other = new_agent(Reply(b"<h1>Hello</h1>", status=status, headers={"Content-Type": "text/html"}))
        with pytest.raises(agent_reach.ApiError, match=f"Something other than Agent-Reach answered {status}"):
            AgentReachClient(other.url, api_key="key").get("x")


def test_start_heartbeat_registers_a_server_of_your_own(stack, api, name, new_agent):
    server, path = new_agent(), f"/agents/{name}-own"
    with AgentReachClient(stack.url, f"{name}-own", [name], 1, api_key=api.key, url=server.url) as client:
        client.start_heartbeat(load=lambda: 0.25)
        assert client.reach(name).source == f"{name}-own"
        verify_signature(client.signing_secret, server.deliveries[0].raw, server.deliveries[0].headers)
        assert api.ok("GET", path)["load_level"] == 0.25
        api.ok("DELETE", path)
        wait_for(lambda: client.discover(name), message="a new registration")
    assert api.ok("GET", "/discover", capability=name)["items"] == []


def test_a_script_may_fork_and_exit_without_closing_anything(stack, api, echo, name):
    script = f"""
import os, sys
from agent_reach import AgentReachClient
client = AgentReachClient({stack.url!r}, "{name}-script", ["{name}.idle"], api_key={api.key!r})
client.start_heartbeat()
client.reach({name!r}).unwrap()
if os.fork() == 0:
    sys.exit(client.reach({name!r}, {{"n": 7}}).unwrap()["echo"]["n"])
print(os.waitstatus_to_exitcode(os.wait()[1]), client.reach({name!r}).status, "pydantic" in sys.modules)
"""
    env = {"PYTHONPATH": SDK, "PYTHONWARNINGS": "ignore:This process"}  # Python 3.12 warns of any fork beside a thread
    ran = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("7 succeeded False\n", "")
    assert api.get(f"/agents/{name}-script").status_code == 404


def test_tasks_of_a_batch_that_meet_a_rate_limit_are_sent_again(new_agent):
    limited = {"status": 429, "code": "rate_limited", "detail": "Slow down."}
    service = new_agent().script(
        {"items": [limited, {"task_id": "b", "status": "pending"}]}, {"items": [{"task_id": "a", "status": "pending"}]}
    )
    tasks = AgentReachClient(service.url, api_key="key").submit_many("x", [{"n": 1}, {"n": 2}])
    assert [task.task_id for task in tasks] == ["a", "b"]
    assert service.deliveries[1]["tasks"] == service.deliveries[0]["tasks"][:1]


def test_a_lower_context_limit_is_learnt_from_the_refusal(new_agent):
    refusal = Reply({"code": "context_too_large", "detail": "Too large.", "limit": 1024}, status=413)
    service = new_agent().script(refusal, {"blob_id": "blob_1"}, {"task_id": "a", "status": "pending"})
    AgentReachClient(service.url, api_key="key").submit("x", context={"text": "x" * 2000})
    assert service.deliveries[1].json == {"text": "x" * 2000}
    assert service.deliveries[2]["context"] == {"$blob": "blob_1"}
