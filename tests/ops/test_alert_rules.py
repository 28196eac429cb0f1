from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.models import Alert
from dispatch.rules import alerts

START = datetime(2026, 1, 1, tzinfo=UTC)


def ended(succeeded, failed):
    return {"finished:succeeded": succeeded, "finished:failed": failed}


@pytest.mark.parametrize(
    ("recent", "earlier", "found"),
    [
        ({"submitted": 100, "fallbacks": 5}, {}, {}),
        ({"submitted": 100, "fallbacks": 6}, {}, {"fallback_rate": "6%"}),
        ({"submitted": 90, "duplicates": 10}, {}, {}),
        ({"submitted": 89, "duplicates": 11}, {}, {"duplicate_rate": "11%"}),
        ({"submitted": 2, "duplicates": 2, "fallbacks": 2, **ended(0, 2)}, {}, {}),
        (ended(80, 20), {}, {"success_rate": "80%"}),
        (ended(80, 20), ended(990, 10), {"success_rate": "80%"}),
        (ended(80, 20), ended(820, 180), {}),
        ({"soft_timeouts": 1, "chain_refused": 2}, {}, {"soft_timeouts": "1", "chain_limit": "2"}),
    ],
)
def test_traffic_rules(recent, earlier, found):
    assert dict(alerts.from_traffic(Counter(recent), Counter(recent) + Counter(earlier))) == found


def test_index_and_queue_rules():
    assert dict(alerts.from_index(Counter({"index": 1000, "index:hit": 980}))) == {}
    assert dict(alerts.from_index(Counter({"index": 1000, "index:hit": 979}))) == {"index_hit_rate": "97.9%"}
    assert dict(alerts.from_queue(Counter(), timedelta(minutes=15))) == {}
    assert dict(alerts.from_queue(Counter(parked=3), timedelta(hours=1))) == {
        "queue_arrivals": "3",
        "queue_age": "60 min",
    }


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.sets(st.sampled_from(list(alerts.RULES)), max_size=2), st.integers(1, 60)), max_size=12))
def test_however_it_flaps_warnings_are_spaced_and_each_is_cleared(phases):
    alert = Alert(capability="c", rule="soft_timeouts", findings={}, opened_at=START)
    now, messages = START, []
    for rules, looks in [*phases, ({"no_live_agent"}, 110), (set(), 10)]:
        for _ in range(looks):
            now += timedelta(seconds=3)
            alerts.observe(alert, dict.fromkeys(rules, ""), now)
            if alerts.tell(alert, now):
                messages.append((now, alert.cleared_at is not None))
    warnings, clears = [at for at, cleared in messages if not cleared], [cleared for _, cleared in messages]
    assert all(later - earlier >= alerts.REPEAT for earlier, later in pairwise(warnings))
    assert (clears[0], clears[-1]) == (False, True)
    assert (True, True) not in pairwise(clears)


def test_many_alerts_make_one_short_message():
    many = [Alert(capability=f"c{number}", rule="queue_age", findings={"queue_age": "16 min"}) for number in range(99)]
    title, body = alerts.digest([*many, Alert(capability="", rule="no_worker", findings={"no_worker": ""})], "link")
    assert title == "Alert: No live worker (Agent-Reach) and 99 more"
    assert body.splitlines()[-2:] == ["... and 80 more", "link"]
