import csv
import io
import json

import pytest

from audit.models import Seal
from tests.support.waiting import wait_for


@pytest.fixture
def task(api, name, new_agent):
    api.register(name, [name], new_agent().url)
    return api.run(name, {"note": "请打13812345678", "password": "hunter2"}, trace_id=name)


def test_a_task_is_recorded_from_start_to_end_and_masked(admin, name, task):
    assert task["result"]["echo"]["password"] == "hunter2"
    entries = admin.ok("GET", "/audit", task_id=task["task_id"])["items"]
    assert [(entry["action"], entry["status"]) for entry in entries] == [
        ("attempt.finished", "succeeded"),
        ("attempt.started", "running"),
        ("task.accepted", "pending"),
    ]
    for entry in entries:
        assert (entry["principal"], entry["capability"], entry["trace_id"]) == (name, name, name)
        assert entry["summary"] == '{"note":"请打[phone]","password":"[redacted]"}'
    assert entries[0]["outcome"] == "succeeded" and entries[0]["duration_ms"] > 0
    first = admin.ok("GET", "/audit", trace_id=name, limit=2)
    rest = admin.ok("GET", "/audit", trace_id=name, cursor=first["next"], since=entries[-1]["at"])
    assert (first["items"] + rest["items"], rest["next"]) == (entries, None)


def test_an_export_holds_the_same_entries_and_is_recorded(admin, name, task):
    entries = admin.ok("GET", "/audit", trace_id=name)["items"]
    lines = admin.get("/audit/export", params={"trace_id": name})
    assert [json.loads(line) for line in lines.iter_lines()] == entries
    assert "content-length" not in lines.headers
    table = admin.get("/audit/export", params={"trace_id": name, "format": "csv"})
    rows = csv.DictReader(io.StringIO(table.content.decode("utf-8-sig")))
    assert [row["summary"] for row in rows] == [entry["summary"] for entry in entries]
    exports = admin.ok("GET", "/audit", action="audit.exported", principal=admin.name)["items"]
    assert exports[0]["detail"] == {"format": "csv", "filters": {"trace_id": name}}


@pytest.mark.parametrize("path", ["/audit", "/audit/export"])
def test_the_log_is_for_admins_and_bad_filters_are_named(admin, api, path):
    assert api.get(path).status_code == 403
    for field, value in {
        "since": "yesterday",
        "until": "0001-01-01T00:00:00+14:00",
        "actor": "x",
        "tenant": "\0",
    }.items():
        response = admin.get(path, params={field: value})
        assert response.status_code == 422 and field in response.json()["detail"]


def test_workers_seal_the_log_and_the_command_verifies_it(stack, admin, task):
    newest = admin.ok("GET", "/audit", task_id=task["task_id"])["items"][0]["id"]
    wait_for(Seal.objects.filter(last_id__gte=newest).exists, 20, "a seal")
    assert "The audit log is intact" in stack.reach("audit", "verify").stdout
