import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.agent import Reply
from tests.support.waiting import wait_for


def scrape(stack, client):
    response = client.get(f"{stack.url}/metrics")
    assert response.headers["content-type"].startswith("text/plain")
    return [sample for family in text_string_to_metric_families(response.text) for sample in family.samples]


def wait_for_figures(stack, client, capability, expected):
    """`expected` names a sample by its metric, followed by the value of any further label."""

    def shown():
        figures = {
            " ".join([sample.name.removeprefix("reach_"), *sample.labels.values()]): sample.value
            for sample in scrape(stack, client)
            if sample.labels.pop("capability", None) == capability
        }
        assert {name: figures[name] for name in expected} == expected
        return figures

    return wait_for(shown, 10, "the metrics")


def test_traffic_is_counted(stack, api, name, new_agent):
    capability = f'{name}."摘\\要"'
    agent = new_agent().script(Reply({"error": "busy", "retryable": True}, 500), Reply(), Reply(status=422))
    api.register(name, [capability], agent.url)
    api.run(capability, business_key="a")
    api.run(capability, business_key="a")
    api.run(capability)
    expected = {
        "tasks_submitted_total": 2,
        "tasks_duplicate_total": 1,
        "tasks_finished_total succeeded": 1,
        "tasks_finished_total failed": 1,
        "attempts_total errored": 1,
        "retries_total": 1,
        "fallbacks_total": 0,
        "task_latency_seconds_bucket 0.25": 0,  # the backoff alone takes 500 ms
        "task_latency_seconds_bucket 30.0": 1,
        "task_latency_seconds_count": 1,
        "capability_agents healthy": 1,
    }
    assert 0.5 <= wait_for_figures(stack, api, capability, expected)["task_latency_seconds_sum"] <= 30


def test_waiting_work_is_shown(stack, api, admin, name, new_agent):
    api.register(name, [name], new_agent(Reply(hang=True)).url, max_concurrency=1)
    for _ in range(3):
        api.submit(name)
    api.submit(name, run_at="2999-01-01T00:00:00Z")
    admin.ok("PUT", f"/capabilities/{name}.held", {"requires_approval": True})
    api.submit(f"{name}.held")
    running = wait_for_figures(stack, api, name, {"queue_depth": 2, "attempts_in_flight": 1, "tasks_scheduled": 1})
    held = wait_for_figures(stack, api, f"{name}.held", {"operator_queue_depth": 1, "queue_oldest_wait_seconds": 0})
    assert running["queue_oldest_wait_seconds"] > 0 and held["operator_queue_oldest_wait_seconds"] > 0
    admin.ok("PUT", f"/capabilities/{name}", {"paused": True})


def test_a_key_sees_only_what_it_may_call(stack, api, admin, name):
    for capability in (name, f"other.{name}"):
        admin.ok("PUT", f"/capabilities/{capability}", {})
    assert httpx.get(f"{stack.url}/metrics", trust_env=False).status_code == 401
    assert {sample.labels.get("capability") for sample in scrape(stack, api)} == {name}
    everything = scrape(stack, admin)
    assert f"other.{name}" in {sample.labels.get("capability") for sample in everything}
    assert {"reach_agents", "reach_index_hit_ratio"} < {sample.name for sample in everything}
    assert [sample.value for sample in everything if sample.name == "reach_workers"] == [2]
