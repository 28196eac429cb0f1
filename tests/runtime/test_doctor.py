from datetime import timedelta

import pytest
from django.utils import timezone

from dispatch.models import UpkeepRun, Worker
from dispatch.rules.policy import Policy
from reach_site.doctor import processes
from reach_site.doctor.capabilities import worst_case_ms


def test_a_sound_service_has_no_fault_but_an_impossible_sla_is_a_warning(stack, admin, name):
    admin.ok("PUT", f"/capabilities/{name}", {"timeout_ms": 1000, "max_attempts": 2, "sla_ms": 2000})
    report = stack.reach("doctor")

    assert report.returncode == 0, report.stdout
    assert "Live workers: 2" in report.stdout
    assert f"warning {name} can take 2650 ms" in report.stdout


def test_another_secret_and_a_missing_scorer_are_faults(stack, api, name, new_agent):
    api.register(name, [name], new_agent().url)
    report = stack.reach("doctor", REACH_SECRET_KEY="0123456789abcdef" * 4, REACH_SCORER="missing.score")

    assert report.returncode == 1
    assert "another REACH_SECRET_KEY" in report.stdout and "REACH_SCORER cannot be imported" in report.stdout


def test_with_nothing_running_it_says_what_to_start(new_installation):
    report = new_installation().reach("doctor")

    assert report.returncode == 1
    assert "No Postgres is running" in report.stdout and "Start `reach up`" in report.stdout


def test_missing_processes_and_failing_or_late_upkeep_are_faults(fresh_db):
    assert [finding.level for finding in (*processes.web(), *processes.workers())] == ["fault", "fault"]

    now = timezone.now()
    Worker.objects.create(name="one", lease_until=now + timedelta(minutes=1))
    UpkeepRun.objects.create(name="failing", every_seconds=5, due_at=now, error="disk full")
    UpkeepRun.objects.create(name="late", every_seconds=5, due_at=now - timedelta(minutes=5))
    failing, late = (finding.text for finding in processes.workers() if finding.level == "fault")

    assert "failing failed (disk full)" in failing
    assert "overdue: late" in late


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (Policy(timeout_ms=1000, max_attempts=1), 1000),
        (Policy(timeout_ms=1000, max_attempts=4, backoff_base_ms=100, backoff_cap_ms=300), 4000 + 130 + 260 + 300),
        (Policy(timeout_ms=1000, retry_for_ms=60_000), 61_000),
    ],
)
def test_the_worst_case_adds_timeouts_and_pauses(policy, expected):
    assert worst_case_ms(policy) == expected
