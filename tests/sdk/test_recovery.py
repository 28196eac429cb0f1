import signal
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import agent_reach
from agent_reach import Agent, AgentReachClient
from dispatch.models import Attempt
from reach_site.child import Child
from tests.support import wait_for

SCRIPT = """
import os, sys, time
from agent_reach import Agent
agent = Agent(agent_id=sys.argv[1], state_dir=".")

@agent.tool(sys.argv[1])
def work(crash: bool):
    if crash:
        os._exit(9)
    while not os.path.exists("go"):
        time.sleep(0.01)
    return "done"

agent.run()
"""


def script(stack, api, name, folder):
    sdk = str(Path(agent_reach.__file__).parent.parent)
    env = {"PYTHONPATH": sdk, "REACH_URL": stack.url, "REACH_API_KEY": api.key}
    return Child("agent", [sys.executable, "-c", SCRIPT, name], env, folder / "log", cwd=folder)


def test_sigterm_deregisters_and_finishes_what_has_begun(stack, api, client, name, tmp_path):
    with script(stack, api, name, tmp_path) as process:
        wait_for(lambda: "registered" in process.output())
        task = client.submit(name, {"crash": False})
        wait_for(lambda: f"started {name} task_id={task.task_id} trace_id={task.trace_id}" in process.output())
        process.send(signal.SIGTERM)
        wait_for(lambda: "finishing its tasks: 1 left" in process.output())
        assert client.discover(name) == []
        (tmp_path / "go").touch()
        assert client.wait(task).unwrap() == "done"
        assert process.wait(20) and process.exit_code == 0


def test_an_agent_that_crashes_at_once_is_given_up_within_a_minute(stack, api, client, name, tmp_path):
    with script(stack, api, name, tmp_path) as process:
        wait_for(lambda: "registered" in process.output())
        task = client.submit(name, {"crash": True})
        assert process.wait(20)
    attempt = Attempt.objects.get(attempt_id=client.get(task).attempts[-1].attempt_id)
    assert attempt.outcome == "accepted"
    assert attempt.expires_at < datetime.now(UTC) + timedelta(seconds=50)


def test_lost_answers_to_a_claim_and_a_receipt_lose_and_repeat_nothing(proxy, make_agent, start, client, name):
    agent, runs = make_agent(proxy.url), []
    agent.tool(name)(lambda: runs.append(1) or "done")
    proxy.lose_one_answer.update(["/claim", "/receipt"])
    stop = start(agent)
    task = client.reach(name, timeout=20)
    stop()
    assert (task.result, runs, proxy.lose_one_answer) == ("done", [1], set())


def test_a_result_that_could_not_be_reported_survives_the_process(proxy, make_agent, start, client, name, tmp_path):
    first, second = make_agent(proxy.url), make_agent(proxy.url)
    first.tool(name)(lambda: "from the first")
    second.tool(name)(lambda: "from the second")
    proxy.drop_requests.add("/receipt")
    stop = start(first)
    task = client.submit(name)
    wait_for(lambda: list(tmp_path.glob("*/*.json")), message="the saved receipt")
    stop()
    assert client.get(task).status == "running"
    proxy.drop_requests.clear()
    start(second)
    assert client.wait(task, 20).unwrap() == "from the first"
    wait_for(lambda: not list(tmp_path.glob("*/*.json")), message="the receipt's removal")


def test_agent_and_caller_survive_a_crash_of_the_service(new_stack, in_thread, tmp_path):
    stack = new_stack()
    api = stack.key("survivor", call="*", serve="*")
    agent = Agent(stack.url, agent_id="survivor-1", api_key=api.key, state_dir=tmp_path)
    client = AgentReachClient(stack.url, api_key=api.key)
    started, release, results = threading.Event(), threading.Event(), []
    agent.tool("work")(lambda: started.set() or release.wait(20))
    in_thread(agent.run, agent.stop)
    wait_for(lambda: api.get("/agents/survivor-1").is_success)
    join = in_thread(lambda: results.append(client.reach("work")), lambda: None)
    assert started.wait(20)
    stack.webs[0].kill()
    release.set()
    wait_for(lambda: list(tmp_path.glob("*/*.json")), message="a failed receipt")
    stack.webs[0].start()
    join()
    assert (results[0].result, len(results[0].attempts)) == (True, 1)
    assert client.reach("work").unwrap() is True


def test_an_agent_whose_clock_is_an_hour_fast_still_works(make_agent, start, client, name, monkeypatch):
    monkeypatch.setattr("agent_reach.presence.time", SimpleNamespace(time=lambda: time.time() + 3600))
    agent = make_agent()
    agent.tool(name)(lambda: "in time")
    start(agent)
    assert client.reach(name).unwrap() == "in time"
