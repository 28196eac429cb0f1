import contextlib
import signal
import sqlite3
import subprocess
import sys

import pytest

from reach_site.child import Child
from tests.support import wait_for


@pytest.fixture(scope="module")
def desk(examples, env, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    command = [sys.executable, examples / "support_desk" / "agents.py"]
    with Child("desk", command, env, folder / "log", cwd=folder, stop_signal=signal.SIGINT) as desk:
        wait_for(lambda: desk.output().count("registered") == 4, message="four agents")
        yield desk
    assert "Traceback" not in desk.output()


def run(env, *command, typed=None):
    ran = subprocess.run([sys.executable, *command], env=env, input=typed, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


def tickets_of(desk, customer):
    with contextlib.closing(sqlite3.connect(desk.cwd / "desk.sqlite3")) as database:
        return database.execute("SELECT topic, urgent FROM ticket WHERE customer = ?", (customer,)).fetchall()


def test_a_message_becomes_one_ticket_and_one_notice_in_one_trace(desk, examples, env, owner):
    ask = (examples / "support_desk" / "ask.py", "first@example.com", "请退款！")
    said = run(env, *ask)
    assert run(env, *ask) == said
    assert tickets_of(desk, "first@example.com") == [("billing", 1)]
    assert desk.output().count("To first@example.com: We opened ticket") == 1
    trace = owner.ok("GET", f"/traces/{said.split()[-1]}")["items"]
    steps = {(task["target_capability"], task["depth"]) for task in trace}
    assert steps == {("desk.handle", 0), ("desk.analyse", 1), ("desk.open_ticket", 1), ("desk.notify", 1)}


def test_a_langgraph_node_that_runs_again_does_not_repeat_its_effect(desk, examples, env, owner):
    # After the example's own run, which resumes an interrupt, step back in its history and run every node again.
    script = f"""
import runpy
example = runpy.run_path({str(examples / "langgraph_desk.py")!r}, run_name="__main__")
graph, thread = example["graph"], example["thread"]
beginning = next(state for state in graph.get_state_history(thread) if state.next == ("analyse",))
assert "__interrupt__" in graph.invoke(None, beginning.config)
assert graph.invoke(example["Command"](resume="On its way."), thread) == example["case"]
"""
    said = run(env, "-c", script, "second@example.com", "Where is my parcel?", typed="On its way.\n")
    assert tickets_of(desk, "second@example.com") == [("delivery", 0)]
    assert desk.output().count("To second@example.com: On its way.") == 1
    assert len(owner.ok("GET", f"/traces/{said.split()[-1]}")["items"]) == 3
