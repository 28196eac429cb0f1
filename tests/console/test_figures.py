from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from dispatch.console.figures.strip import strip
from dispatch.console.figures.traffic import Traffic
from dispatch.console.forms import LinesField
from dispatch.console.tags import duration, pretty_json


def test_quantiles_are_interpolated_within_their_bucket():
    traffic = Traffic(10)
    assert traffic.p50_ms() is None
    traffic.counts["latency"].update({"100": 80, "1000": 20})
    assert (traffic.p50_ms(), traffic.p99_ms()) == (81.25, 975)


def test_a_parked_task_counts_against_success_but_an_approval_or_a_cancellation_does_not():
    traffic = Traffic(10)
    traffic.counts["finished"].update(succeeded=6, failed=1, cancelled=50)
    traffic.counts["parked"].update(no_agent=1, needs_approval=50)
    assert traffic.success() == 0.75


def test_a_strip_marks_long_silences_only():
    now = datetime(2030, 1, 1, tzinfo=UTC)
    beats = [now - timedelta(seconds=ago) for ago in (100, 81, 20, 10)]
    assert strip(beats, 10, 2, now) == ("M100 2v12M110 2v12M140 2v12M145 2v12", "M115 8H138")


def test_json_is_shown_as_it_was_sent():
    assert pretty_json('{"z":1.10,"a":12345678901234567890123}') == '{\n  "z": 1.10,\n  "a": 12345678901234567890123\n}'


def test_durations_take_the_largest_unit():
    assert [duration(ms) for ms in (0, 12.3, 1500, 90_000, None)] == ["0 ms", "12 ms", "1.5 s", "1.5 min", "–"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text('ab*"摘,， ', min_size=1)))
def test_an_allow_list_that_is_shown_and_saved_again_stays_the_same(items):
    field = LinesField(required=False)
    assert field.clean(field.prepare_value(items)) == items
