"""Workers that die, stop, stall or lose an answer."""

import pytest

from tests.core.checks import outcomes, standing
from tests.faults.cluster import has_lease
from tests.support import Reply, wait_for


@pytest.fixture
def cluster(new_cluster):
    return new_cluster()


@pytest.fixture
def api(cluster):
    return cluster.stack.key(call="*", serve="*", admin=True)


@pytest.mark.timeout(240)
def test_the_attempts_of_killed_and_stalled_workers_are_settled(cluster, api, new_agent):
    """Three ways to lose a worker in one test, since each must wait out a lease."""
    first, second, other = new_agent(Reply(hang=True)), new_agent(), new_agent()
    api.register("first", ["write", "read"], first.url)
    api.register("second", ["write", "read"], second.url, load_level=0.9)
    api.register("other", ["unsent", "bulky"], other.url)
    api.ok("PUT", "/capabilities/write", {"timeout_ms": 600_000})
    api.ok("PUT", "/capabilities/read", {"timeout_ms": 600_000, "side_effect": False})
    write, read = api.submit("write"), api.submit("read")
    wait_for(lambda: first.in_flight == 2)
    cluster.stack.workers[0].kill()

    # This one has committed an attempt, and hears so only when it has long been given up.
    stale = cluster.add_worker()
    is_cut_off = cluster.proxy(stale).cut_off_after_commit(b"attempt.started")
    unsent = api.submit("unsent")
    assert is_cut_off.wait(60)

    # This one holds the claim lock, while Postgres is busy sending it more than a socket holds.
    stalled = cluster.add_worker()
    is_cut_off = cluster.proxy(stalled).cut_off_at(b"ballast")
    bulky = api.submit("bulky", {"text": "ballast " * 120_000})
    assert is_cut_off.wait(60)

    cluster.add_worker()
    for task in (write, unsent):
        assert standing(api.wait_status(task, "manual", timeout=60)) == ("manual", "outcome_unknown")
    assert outcomes(api.wait_status(read, "succeeded")) == ["unknown", "succeeded"]
    assert outcomes(api.wait_status(bulky, "succeeded")) == ["succeeded"]

    for worker in (stale, stalled):
        cluster.proxy(worker).heal()
    wait_for(lambda: has_lease(stale) and has_lease(stalled), 40, "the workers to carry on")
    stale.stop()
    assert (len(first.deliveries), second.task_ids, other.task_ids) == (2, [read["task_id"]], [bulky["task_id"]])


def test_a_stopping_worker_finishes_what_it_has_and_takes_no_more(cluster, api, new_agent):
    (worker,), agent = cluster.stack.workers, new_agent(Reply("done", hang=True))
    api.register("agent", ["write"], agent.url)
    in_flight = [api.submit("write") for _ in range(5)]
    wait_for(lambda: agent.in_flight == 5)
    worker.ask_to_stop()
    wait_for(lambda: "Stopping" in worker.output())
    later = api.submit("write", wait=0.5)
    assert worker.alive
    agent.release()
    assert worker.wait(30)
    assert (worker.exit_code, has_lease(worker)) == (0, False)
    assert [api.task(task)["result"] for task in in_flight] == ["done"] * 5
    assert (api.task(later)["status"], len(agent.deliveries)) == ("pending", 5)


def test_a_lost_answer_to_any_commit_repeats_nothing(cluster, api, new_agent):
    (web,), (worker,), agent = cluster.stack.webs, cluster.stack.workers, new_agent("the result")
    api.register("agent", ["write"], agent.url)

    lost = cluster.proxy(web).lose_commit_answer(b"the payload")
    submission = {"task_id": "stored", "target_capability": "write", "payload": {"text": "the payload"}}
    assert (api.post("/tasks", json=submission).status_code, lost.is_set()) == (503, True)
    assert api.post("/tasks", json=submission).status_code == 200
    assert outcomes(api.wait_status("stored", "succeeded")) == ["succeeded"]

    lost = cluster.proxy(worker).lose_commit_answer(b"attempt.started")
    assert (outcomes(api.run("write", task_id="claimed")), lost.is_set()) == (["refused", "succeeded"], True)

    lost = cluster.proxy(worker).lose_commit_answer(b"the result")
    assert outcomes(api.run("write", task_id="settled")) == ["succeeded"]
    assert lost.wait(20)

    worker.stop()
    assert len(api.ok("GET", "/audit", task_id="settled", action="attempt.finished")["items"]) == 1
    assert agent.task_ids == ["stored", "claimed", "settled"]
