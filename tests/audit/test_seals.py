import io
from datetime import timedelta

import psycopg
import pytest
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection, transaction
from django.test import override_settings
from django.utils import timezone

from audit import sealing
from audit.expiry import expire
from audit.models import Entry, Seal
from audit.recording import record
from audit.verification import verify

DAY = timedelta(days=1)


@pytest.fixture
def log(fresh_db):
    """Nine entries under three seals, which are 30, 20 and 10 days old."""
    for age in (30, 20, 10):
        for _ in range(3):
            record("key.issued", "ann", at=timezone.now() - age * DAY, duration_ms=0.1, detail={"名": 1})
        sealing.seal()


def tamper(statement):
    """What the owner of the database can do, who needs no trigger's consent."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL session_replication_role = replica")
        cursor.execute(statement)


def problems(anchor=None):
    return "\n".join(verify(anchor).problems)


def test_the_database_refuses_changes(log):
    for table in ("audit_entry", "audit_seal"):
        for statement in (f"DELETE FROM {table}", f"TRUNCATE {table}"):
            with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
                cursor.execute(statement)
    with pytest.raises(IntegrityError, match="append-only"):
        Entry.objects.update(principal="bob")


def test_an_untouched_log_verifies_whatever_the_session_settings(log):
    record("key.revoked", "ann")
    output = io.StringIO()
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL extra_float_digits = -15; SET LOCAL DateStyle = 'ISO, DMY'")
        call_command("audit", "verify", stdout=output)
    assert "intact: 9 entries under 3 seals, 0 expired, 1 not sealed yet" in output.getvalue()


def test_an_edit_of_any_column_is_reported(log):
    edits = {"at": "now()", "task_seq": "1", "duration_ms": "0.2", "fallback_path": "'{}'"}
    for field in Entry._meta.fields[1:]:
        with transaction.atomic():
            tamper(f"UPDATE audit_entry SET {field.name} = {edits.get(field.name, repr(''))} WHERE id = 5")
            (problem,) = verify().problems
            assert problem.startswith("Entries 4 to 6") and problem.endswith("at least one edited.")
            transaction.set_rollback(True)


TAMPERING = {
    "DELETE FROM audit_entry WHERE id = 5": "1 removed",
    "DELETE FROM audit_entry WHERE id <= 3": "3 removed",
    "DELETE FROM audit_entry WHERE id >= 7": "3 removed",
    "INSERT INTO audit_entry (id, action, principal) VALUES (0, 'a', 'b')": "1 inserted",
    "DELETE FROM audit_seal WHERE number = 1": "Seal 1 is missing",
    "DELETE FROM audit_seal WHERE number > 1; DELETE FROM audit_entry WHERE id > 3": "Seals 2 to 3 are missing",
    "DELETE FROM audit_seal WHERE number = 3; DELETE FROM audit_head": "missing",
    "DELETE FROM audit_seal WHERE number = 3; UPDATE audit_head SET number = 2, last_id = 6": "missing",
    "UPDATE audit_seal SET digest = 'x' WHERE number = 2": "Seal 2 is forged",
    "UPDATE audit_seal SET terms = '{}' WHERE number = 2": "Seal 2 is forged",
    "DELETE FROM audit_entry WHERE id <= 3; UPDATE audit_head SET expired_before = now()": "3 removed",
}


def test_tampering_is_reported_and_later_seals_do_not_hide_it(log):
    for statement, finding in TAMPERING.items():
        with transaction.atomic():
            tamper(statement)
            assert finding in problems(), statement
            record("key.revoked", "ann")
            sealing.seal()
            assert verify().unsealed == 0, statement
            assert finding in problems(), statement
            transaction.set_rollback(True)


def test_the_command_names_the_range_and_fails(log):
    tamper("DELETE FROM audit_entry WHERE id = 8")
    output = io.StringIO()
    with pytest.raises(CommandError, match="Problems: 1"):
        call_command("audit", "verify", stdout=output)
    assert "Entries 7 to 9 (seal 3" in output.getvalue()


def test_an_entry_slipped_into_a_gap_is_reported(fresh_db):
    for number in (1, 3):
        record("key.issued", "ann", id=number)
    sealing.seal()
    record("key.issued", "bob", id=2)
    assert "1 inserted" in problems()


def test_only_an_anchor_exposes_a_log_that_was_sealed_anew(log):
    anchor = verify().anchor
    assert not problems(anchor)
    tamper("TRUNCATE audit_seal, audit_head; DELETE FROM audit_entry WHERE id = 5")
    sealing.seal()
    assert not problems()
    assert "rolled back or sealed anew" in problems(anchor)


def test_an_older_key_must_be_listed(log):
    with override_settings(SECRET_KEY_FALLBACKS=[settings.SECRET_KEY], SECRET_KEY="new"):
        record("key.revoked", "ann")
        sealing.seal()
        assert not problems()
    assert "another secret key" in problems()


def test_an_entry_that_commits_late_is_not_sealed_out(fresh_db):
    with psycopg.connect(settings.DATABASE_URL) as slow:
        slow.execute("INSERT INTO audit_entry (action, principal) VALUES ('a', 'slow')")
        record("a", "quick")
        sealing.seal()
        assert not Seal.objects.exists()
    sealing.seal()
    assert (verify().intact, problems()) == (2, "")


def test_a_backlog_is_sealed_in_steps(fresh_db):
    tamper("INSERT INTO audit_entry (action, principal) SELECT 'a', 'b' FROM generate_series(1, 4500)")
    assert sealing.seal(most_seals=2)
    assert not sealing.seal(most_seals=2)
    assert [seal.entries for seal in Seal.objects.order_by("number")] == [2000, 2000, 500]


def test_retention_is_no_tampering_and_excuses_nothing_else(log):
    cutoff = timezone.now() - 15 * DAY
    assert [expire(cutoff), expire(cutoff)] == [6, 0]
    report = verify()
    assert (report.problems, report.seals, report.expired, report.intact) == ([], 3, 6, 3)
    with pytest.raises(IntegrityError):
        Entry.objects.all().delete()
    tamper("DELETE FROM audit_entry")
    assert "Entries 7 to 9" in problems()
