"""The outcome table, on real agents."""

import gzip

import pytest

from tests.core.checks import outcomes, standing
from tests.support import Reply, wait_for


@pytest.mark.parametrize("side_effect", [False, True])
@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply(status=429), "refused"),
        (Reply(status=503, headers={"Retry-After": "5"}), "refused"),
        (Reply({"error": "later", "retryable": True}, 500), "errored"),
        (Reply(status=404), "errored"),
        (Reply(status=307, headers={"Location": "/elsewhere"}), "errored"),
    ],
)
def test_a_safe_failure_moves_to_another_agent(api, name, policy, serve, side_effect, reply, outcome):
    policy(side_effect=side_effect)
    first, second = serve(reply), serve(load_level=0.9)

    task = api.run(name)

    assert (task["status"], task["agent_id"], task["effect_possible"]) == ("succeeded", second.id, False)
    assert outcomes(task) == [outcome, "succeeded"]
    assert len(first.deliveries) == 1
    assert second.deliveries[0]["retry_count"] == (0 if outcome == "refused" else 1)


def test_a_closed_port_spends_no_attempt(api, name, policy, serve):
    policy(max_attempts=1)
    serve().stop()
    serve()
    assert outcomes(api.run(name)) == ["refused", "succeeded"]


@pytest.mark.parametrize("reply", [Reply(status=400), Reply({"error": "no", "retryable": False}, 500)])
def test_a_rejection_fails_the_task(api, name, serve, reply):
    serve(reply)
    other = serve()
    task = api.run(name)
    assert (standing(task), outcomes(task), other.deliveries) == (("failed", "rejected"), ["rejected"], [])


DOUBTFUL = [Reply(hang=True), Reply(reset=True), Reply(status=500), Reply(status=302)]


@pytest.mark.parametrize("reply", DOUBTFUL)
def test_an_action_in_doubt_reaches_no_second_agent(api, name, policy, serve, reply):
    policy(timeout_ms=700, fallback=[f"{name}.other"])
    first, second = serve(reply), serve(skills=[name, f"{name}.other"])

    task = api.run(name)

    assert (standing(task), task["effect_possible"]) == (("manual", "outcome_unknown"), True)
    assert task["agent_id"] == "manual_operator"
    assert (len(first.deliveries), second.deliveries) == (1, [])


@pytest.mark.parametrize("reply", DOUBTFUL)
def test_a_read_in_doubt_is_retried_elsewhere(api, name, policy, serve, reply):
    policy(timeout_ms=700, side_effect=False)
    serve(reply)
    second = serve()
    task = api.run(name)
    assert (outcomes(task), task["agent_id"]) == (["unknown", "succeeded"], second.id)


def test_an_idempotent_agent_alone_gets_the_retry(api, name, policy, serve):
    policy()
    first, second = serve(idempotent=True).script(Reply(status=500)), serve(idempotent=True)
    task = api.run(name)
    assert (outcomes(task), len(first.deliveries), second.deliveries) == (["unknown", "succeeded"], 2, [])


@pytest.mark.parametrize("later", [Reply(status=400), Reply({"error": "x", "retryable": True}, 500)])
def test_an_unknown_is_not_forgotten_after_a_definite_answer(api, name, policy, serve, later):
    policy(on_exhausted="fail")
    serve(idempotent=True).script(Reply(status=500), later)
    assert standing(api.run(name)) == ("manual", "outcome_unknown")


def test_an_agent_that_moves_loses_its_pinned_task(api, name, policy, serve, new_agent):
    policy(backoff_base_ms=1500)
    first, elsewhere = serve(Reply(status=500), idempotent=True), new_agent()
    task = api.wait_status(api.submit(name), "retry")
    api.register(first.id, [name], elsewhere.url, idempotent=True)
    assert (api.wait_status(task, "manual")["reason"], elsewhere.deliveries) == ("outcome_unknown", [])


@pytest.mark.parametrize("declared_first", [False, True])
def test_an_attempt_keeps_the_stricter_policy(api, name, policy, serve, declared_first):
    policy(side_effect=declared_first)
    agent = serve(Reply(status=500, hang=True))
    task = api.submit(name)
    wait_for(lambda: agent.deliveries)
    policy(side_effect=not declared_first)
    api.run(serve(skills=[f"{name}.x"]) and f"{name}.x")  # workers read the change before they route this
    agent.release()
    assert api.wait_status(task, "manual")["reason"] == "outcome_unknown"


def test_retry_after_is_honoured_by_every_worker(api, name, serve):
    agent = serve().script(Reply(status=429, headers={"Retry-After": "1"}))
    assert outcomes(api.run(name)) == ["refused", "succeeded"]
    assert agent.deliveries[1].at - agent.deliveries[0].at >= 0.95


def test_attempts_run_out(api, name, policy, serve):
    policy(side_effect=False)
    serve(Reply({"error": "mail bob@example.com"}, 500))
    task = api.run(name)
    assert (standing(task), outcomes(task), task["retry_count"]) == (
        ("manual", "attempts_exhausted"),
        ["unknown"] * 3,
        2,
    )
    assert "bob@example.com" not in str(task)


def test_retry_for_ms_outlasts_max_attempts(api, name, policy, serve):
    policy(side_effect=False, max_attempts=1, retry_for_ms=20_000)
    serve().script(*[Reply(status=500)] * 3)
    assert outcomes(api.run(name)) == ["unknown"] * 3 + ["succeeded"]


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        (Reply(b"plain text"), "plain text"),
        (Reply(b"", 204), None),
        (Reply('{"名": "值"}'.encode("gbk"), headers={"Content-Type": "application/json; charset=gbk"}), {"名": "值"}),
        (Reply(b'\xef\xbb\xbf{"a": 1}'), {"a": 1}),
        (Reply(gzip.compress(b"[1]"), headers={"Content-Encoding": "gzip"}), [1]),
        (Reply(b'{"a": NaN, "b": "\\ud800"}'), {"a": "NaN", "b": "\\ud800"}),
        (Reply(b"\xff\x00"), "\\xff\x00"),
    ],
)
def test_any_reply_becomes_a_result(api, name, serve, reply, result):
    serve(reply)
    task = api.run(name)
    assert (task["status"], task["result"]) == ("succeeded", result)


def test_an_oversized_result_is_a_success_that_says_so(api, name, serve):
    serve(Reply(b"x" * 1_100_000))
    task = api.run(name)
    assert (standing(task), task["result"]) == (("succeeded", "result_not_kept"), None)
