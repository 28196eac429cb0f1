"""What holds whether an agent pulls its work or is called."""

import asyncio
import logging
import sys
import threading
from datetime import date
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from agent_reach import InvalidRequest, PayloadInvalid, Reject, Retry, Unauthenticated, current_task
from tests.support import wait_for


class Booking(BaseModel):
    room: str
    day: date


def test_sync_and_async_functions_serve_with_models_and_logs(either, client, name, caplog):
    agent, start = either
    caplog.set_level(logging.INFO, "agent_reach")

    @agent.tool(f"{name}.move", side_effect=False)
    def move(booking: Booking, room: str = "B") -> Booking:
        """Move a booking."""
        return Booking(room=room, day=booking.day.replace(day=3))

    @agent.tool(f"{name}.摘要")
    async def summarise():
        return {"context": current_task().context, "source": current_task().source}

    start(agent)
    task = client.reach(f"{name}.move", {"booking": Booking(room="A", day=date(2030, 1, 2))}, trace_id=name)
    assert task.unwrap(Booking) == Booking(room="B", day=date(2030, 1, 3))
    assert client.reach(f"{name}.摘要", context={"a": 1}).result == {"context": {"a": 1}, "source": name}
    events = [record.getMessage().split()[0] for record in caplog.records if f"trace_id={name}" in record.getMessage()]
    assert events == ["received", "started", "finished"]
    described = {capability["name"]: capability for capability in client.capabilities()}
    assert described[f"{name}.move"]["description"] == "Move a booking."
    assert [described[f"{name}.{tool}"]["side_effect"] for tool in ("move", "摘要")] == [False, True]


def test_what_a_handler_raises_decides_whether_it_runs_again(either, client, name):
    agent, start = either

    def act(how: str):
        if current_task().retry_count:
            return "second try"
        if how == "unfit":
            return object()
        if how == "exit":
            sys.exit(3)
        raise {"retry": Retry, "reject": Reject, "crash": KeyError, "stop": StopIteration}[how]("the cause")

    cases = {
        ("write", "retry"): ("succeeded", ["errored", "succeeded"], "the cause"),
        ("write", "reject"): ("failed", ["rejected"], "the cause"),
        ("write", "crash"): ("manual", ["unknown"], "KeyError: 'the cause'"),
        ("write", "stop"): ("manual", ["unknown"], "StopIteration"),
        ("write", "exit"): ("manual", ["unknown"], "SystemExit: 3"),
        ("write", "unfit"): ("manual", ["unknown"], "The handler finished, but result is of type object"),
        ("read", "crash"): ("succeeded", ["unknown", "succeeded"], "KeyError"),
    }
    for tool, how in cases:  # A capability each, or the failures would open a breaker.
        agent.tool(f"{name}.{tool}.{how}", side_effect=tool == "write")(act)
    start(agent)
    submitted = {(tool, how): client.submit(f"{name}.{tool}.{how}", {"how": how}) for tool, how in cases}
    for case, (status, outcomes, error) in cases.items():
        task = client.wait(submitted[case])
        assert (task.status, [attempt.outcome for attempt in task.attempts]) == (status, outcomes), case
        assert error in task.attempts[0].error


def test_a_long_handler_outlasts_the_timeout_and_hears_of_a_cancellation(either, client, name):
    agent, start = either
    release, heard = threading.Event(), []

    @agent.tool(f"{name}.slow", timeout_ms=600)
    def slow():
        return release.wait(20)

    @agent.tool(f"{name}.think", side_effect=False)
    async def think():
        try:
            heard.append("thinking")
            await asyncio.sleep(20)
        except asyncio.CancelledError:
            heard.append("interrupted")
            raise

    @agent.tool(f"{name}.pay", side_effect=True)
    async def pay():
        heard.append("paying")
        while not current_task().cancelled:
            await asyncio.sleep(0.01)
        heard.append("told")

    start(agent)
    kept, *unwanted = (client.submit(f"{name}.{tool}") for tool in ("slow", "think", "pay"))
    wait_for(lambda: len(heard) == 2)
    for task in unwanted:
        client.cancel(task)
    wait_for(lambda: {"interrupted", "told"} < set(heard))
    assert client.get(kept).status == "running"
    release.set()
    assert client.wait(kept).unwrap() is True


def test_calls_inside_a_handler_are_its_children(make_agent, start, client, name):
    agent = make_agent()

    @agent.tool(f"{name}.outer")
    def outer():
        return client.reach(f"{name}.middle").unwrap()

    @agent.tool(f"{name}.middle")
    async def middle():
        return (await agent.client.aio.reach(f"{name}.inner")).unwrap()

    @agent.tool(f"{name}.inner")
    def inner():
        return [current_task().depth, current_task().trace_id, current_task().source]

    start(agent)
    assert client.reach(f"{name}.outer", trace_id=name).unwrap() == [2, name, f"{name}-agent"]


def test_large_contexts_fields_and_results_travel_as_blobs(either, client, name):
    agent, start = either
    text, context = "长" * 500_000, {"history": "h" * 100_000}

    @agent.tool(name)
    def double(text: str, file: str):
        return [text * 2, current_task().context, list(agent.client.download(file))]

    start(agent)
    payload = {"text": text, "file": client.upload(b"\xff\x00")}
    task = client.reach(name, payload, context=context, business_key="k")
    assert task.unwrap() == [text * 2, context, [255, 0]]
    assert client.submit(name, payload, context=context, business_key="k").task_id == task.task_id


def test_a_blob_hides_nothing_from_the_schema_or_the_tenant_check(make_agent, start, client, name):
    agent = make_agent()

    @agent.tool(name)
    def pay(amount: Annotated[int, Field(le=100)] = 0, **rest):
        return rest

    start(agent)
    with pytest.raises(PayloadInvalid, match=r"payload\.amount"):
        client.reach(name, {"amount": {"$blob": client.upload(b"101")}})
    with pytest.raises(InvalidRequest, match="holds JSON"):
        client.reach(name, {"amount": {"$blob": client.upload(b"\xff")}})
    whole = {
        "$blob": client.upload(b'{"tenant": "another"}'),
    }
    agent_saw = client.reach(name, whole).attempts[0]
    assert agent_saw.outcome == "rejected" and "whole payload" in agent_saw.error


def test_each_version_has_its_own_function(make_agent, start, client, name):
    agent = make_agent()
    agent.tool(f"{name}@1")(lambda old: "one")
    agent.tool(f"{name}@2")(lambda new: "two")
    start(agent)
    assert client.reach(name, {"old": 1}, version="1").unwrap() == "one"
    assert client.reach(name, {"new": 1}, version="2").unwrap() == "two"


def test_heartbeats_tell_the_true_load_while_a_handler_blocks_the_loop(make_agent, start, client, api, name):
    agent, release = make_agent(max_concurrency=2, heartbeat_interval=1), threading.Event()

    @agent.tool(name)
    async def blocking():
        return release.wait(20)

    start(agent)
    task = client.submit(name)
    wait_for(lambda: api.ok("GET", f"/agents/{name}-agent")["load_level"] == 0.5)
    release.set()
    assert client.wait(task).unwrap() is True


def test_a_refused_registration_ends_run_with_the_reason(make_agent, name):
    agent = make_agent(api_key="wrong")
    agent.tool(name)(lambda: None)
    with pytest.raises(Unauthenticated):
        agent.run()
