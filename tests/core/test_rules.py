"""The pure rules: examples, and properties over generated input."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.rules import attempts, breaker, documents, lanes, lifecycle, outcomes, rates
from dispatch.rules.access import address_refusal, within_tenant
from dispatch.rules.offers import Load, Offer, Wanted
from dispatch.rules.outcomes import Outcome
from dispatch.rules.policy import Policy, RateLimit, Settings, Weights
from dispatch.rules.problems import Problem
from dispatch.rules.routing import Shortlist
from dispatch.rules.scoring import Scored, Signals, read_candidates, score
from dispatch.rules.task import FINAL, WAITING, Attempt, Request, State, Task

NOW = datetime(2030, 1, 1, tzinfo=UTC)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
share = st.floats(0, 1)


def total(successes, load, failure_rate=0):
    return Scored.of(Signals("a", 1, successes, load, failure_rate), Weights(), score)


def test_ten_successes_at_load_04_score_84_and_a_stranger_at_01_scores_87():
    assert (total(10, 0.4).score, total(0, 0.1).score) == (84, 87)


@seeded
@given(st.integers(0, 20), share, share, share)
def test_load_and_failures_never_raise_a_score(successes, load, failure_rate, more):
    base = total(successes, load, failure_rate)
    assert total(successes, max(load, more), max(failure_rate, more)).score <= base.score
    assert read_candidates(f"[{base.stored()}]")[0].score == pytest.approx(base.score, abs=0.001)


@pytest.mark.parametrize(
    ("address", "on_loopback", "allowed", "refused"),
    [
        ("169.254.0.1", True, ["0.0.0.0/0"], True),
        ("::ffff:169.254.0.1", True, [], True),
        ("64:ff9b::a9fe:1", True, [], True),
        ("fe80::1%eth0", True, [], True),
        ("127.0.0.1", True, [], False),
        ("127.0.0.9", False, [], True),
        ("0.0.0.0", False, [], True),
        ("::1", False, ["127.0.0.0/8"], True),
        ("127.0.0.9", False, ["127.0.0.0/8"], False),
        ("192.0.2.1", False, [], False),
    ],
)
def test_the_address_guard(address, on_loopback, allowed, refused):
    assert bool(address_refusal(address, listens_on_loopback=on_loopback, allowed=allowed)) is refused


def test_tenant_scope():
    values = ["acme", "acme:eu", "acme/eu", "acme2", "acme/../other", "", 7]
    assert [value for value in values if within_tenant("acme", value)] == values[:3]


@seeded
@given(st.text(st.characters(exclude_categories=())))
def test_any_reply_is_stored_as_json(text):
    stored = documents.result_json(text)
    json.loads(stored.encode())
    assert "\x00" not in stored


@seeded
@given(st.integers(300, 599), st.text(), st.none() | st.text())
def test_a_5xx_is_in_doubt_unless_the_agent_says_otherwise(status, text, retry_after):
    outcome = outcomes.classify(status, text, retry_after, NOW)
    assert outcome.kind not in ("succeeded", "accepted")
    assert status < 500 or outcome.kind == ("refused" if status == 503 and retry_after is not None else "unknown")
    assert 0 <= (outcome.retry_after or 0) <= outcomes.MAX_RETRY_AFTER


@seeded
@given(st.integers(1, 200), st.floats(0, 1))
def test_backoff_doubles_with_jitter_up_to_the_cap(spent, luck):
    milliseconds, base = attempts.backoff_ms(spent, Policy(), luck), 500 * 2 ** (spent - 1)
    assert min(base, 30_000) <= milliseconds <= min(base * 1.3 + 0.001, 30_000)


@seeded
@given(st.lists(st.floats(0, 2), max_size=60))
def test_a_bucket_never_gives_more_than_its_rate_and_burst(gaps):
    limit, now, stored, taken = RateLimit(qps=2, burst=3), NOW, None, 0
    for gap in gaps:
        now += timedelta(seconds=gap)
        tokens = rates.tokens_at(now, limit, stored)
        taken, stored = taken + int(tokens), (tokens - int(tokens), now)
    assert taken <= 3 + 2 * (now - NOW).total_seconds() + 1e-6


def test_only_a_failed_trial_lengthens_the_breaker_s_pause():
    standing, failure = breaker.CLEAN, Outcome("unknown")
    for outcome in [failure] * 4 + [Outcome("refused", cause="busy"), Outcome("unknown", cause="us")]:
        standing = breaker.after(standing, outcome, Settings(), NOW)
    assert not standing.is_open(NOW)
    for _ in range(3):
        standing = breaker.after(standing, failure, Settings(), NOW)
    assert standing.pause == 5
    assert breaker.after(standing, failure, Settings(), standing.open_until).pause == 10
    assert standing.failure_rate(NOW + timedelta(minutes=5)) == 0


@seeded
@given(st.dictionaries(st.tuples(st.sampled_from("ab"), st.integers(0, 2), st.sampled_from("pq")), st.integers(0, 5)))
def test_lanes_are_served_whole_by_priority_and_age(depths):
    queues = {lanes.Lane(c, None, None, None, level, who): n for (c, level, who), n in depths.items()}
    order = list(lanes.in_turn({lane: [(lane, age) for age in range(n)] for lane, n in queues.items()}, {}))
    for lane, depth in queues.items():
        assert [age for served, age in order if served == lane] == list(range(depth))
        priorities = [served.priority for served, _ in order if served.capability == lane.capability]
        assert priorities == sorted(priorities, reverse=True)


class Fleet:
    operator_id = "manual_operator"

    def __init__(self, idempotent):
        self.idempotent = idempotent

    def policy(self, capability):
        return Policy(max_attempts=3, fallback=["other"], on_exhausted="fail")

    def is_idempotent(self, agent_id, endpoint):
        return self.idempotent

    def may_fall_back(self, task, capability):
        return True


EVENTS = ["succeeded", "accepted", "refused", "errored", "rejected", "unknown", "abandon", "resume", "cancel"]


@settings(seeded, max_examples=500)
@given(st.booleans(), st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(1, 3)), max_size=15))
def test_no_order_of_events_forgets_an_unknown_or_changes_a_final_state(idempotent, events):
    world, doubted = Fleet(idempotent), False
    request = Request("t", "p", "p", "c", "{}", 5, "trace", 0, NOW)
    task = Task(request, State(1, 0, "pending", "c", NOW, 0, 0, 0, False, False, False, [], []), [])
    for event, back in events:
        before = task.state
        if before.status in WAITING and event not in ("abandon", "cancel"):
            assert not doubted or (idempotent and (before.pinned_agent, before.capability) == doubted)
            number = before.attempt_count + 1
            attempt = Attempt(1, number, f"a{number}", "agent", before.capability, True, idempotent, NOW, NOW)
            task = attempts.start(task, attempt).applied()
        try:
            change = step(task, event, back, world)
        except Problem:
            assert before.status in FINAL
            continue
        if change is not None:
            if change.action == "attempt.finished" and event == "unknown" and before.status not in FINAL:
                doubted = ("agent", change.attempt.capability)
            task = change.applied()
        assert before.status not in FINAL or (task.state.status, task.state.result) == (before.status, before.result)
        assert not doubted or (task.state.effect_possible and task.state.status != "failed")


def step(task, event, back, world):
    if event == "abandon":
        return lifecycle.abandon(task, world, NOW)
    if event == "resume":
        return lifecycle.resume(task, NOW)
    if event == "cancel":
        return lifecycle.cancel(task, "p", world, NOW)
    if not task.attempts:
        return None
    return attempts.settle(task, task.attempts[-back:][0], Outcome(event, result=str(back)), world, NOW)


@seeded
@given(st.lists(st.tuples(st.sampled_from([0, 0.1, 0.5]), st.integers(0, 4), st.sampled_from([0, 10])), max_size=15))
def test_the_quick_choice_agrees_with_scoring_everyone(agents):
    offers = [
        Offer(
            f"a{n}",
            frozenset("c"),
            frozenset([None]),
            None,
            True,
            "healthy",
            False,
            True,
            4,
            reported,
            0,
            None,
            breaker.CLEAN,
            {"": successes},
            NOW,
        )
        for n, (reported, _, successes) in enumerate(agents)
    ]
    load = Load((f"a{n}", "c", in_flight) for n, (_, in_flight, _) in enumerate(agents))
    shortlist = Shortlist(offers, Wanted("c"), Policy(), score, NOW)
    assert [entry.score for entry in shortlist.choose(load, [])] == [
        entry.score for entry in shortlist.eligible(load)[:5]
    ]
