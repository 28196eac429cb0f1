import csv
import io
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction

from audit import export, sealing
from audit.models import Entry
from audit.queries import Filters, search
from audit.recording import record

START = datetime(2030, 1, 1, tzinfo=UTC)
ACTIONS = ["task.accepted", "attempt.started", "task.resolved"]


def every_id(filters):
    ids, cursor = [], None
    while True:
        items, cursor = search(filters, cursor=cursor, limit=7)
        ids += [entry.id for entry in items]
        if cursor is None:
            return ids


def downloaded(filters, format):
    response = export.download(filters, format, "tester")

    async def chunks():
        return [chunk async for chunk in response]

    return async_to_sync(chunks)()


def test_every_combination_of_filters_finds_what_a_plain_scan_finds(fresh_db):
    rng = random.Random(1)
    for seq in range(1, 41):
        task = {"task_seq": seq, "task_id": f"task{seq % 30}", "trace_id": f"trace{seq % 4}"}
        for action in [*ACTIONS, "denied"]:
            record(
                action,
                rng.choice(["ann", "bob", f"early{seq // 10}"]),
                tenant=rng.choice([None, "acme", "100%"]),
                capability=rng.choice([None, "摘要", "a'b"]),
                at=START + timedelta(minutes=seq + rng.randint(-3, 3)),
                **task | ({"task_seq": None} if action == "denied" else {}),
            )
        if seq < 35 and seq % 3 == 0:
            sealing.seal()
    entries = list(Entry.objects.all())
    lookups = {"since": "at__gte", "until": "at__lt"}
    for _ in range(120):
        names = rng.sample(list(Filters.__annotations__), rng.randint(0, 3))
        given = {name: getattr(rng.choice(entries), "at" if name in lookups else name) for name in names}
        scan = Entry.objects.filter(**{lookups.get(name, name): value for name, value in given.items() if value})
        assert every_id(Filters(**given)) == list(scan.order_by("-id").values_list("id", flat=True)), given


def test_later_entries_of_a_task_show_its_summary(fresh_db):
    record("task.accepted", "ann", task_seq=1, summary='{"n":1}')
    record("attempt.started", "ann", task_seq=1)
    assert [entry.summary for entry in search(Filters(action="attempt.started")).items] == ['{"n":1}']


def test_an_entry_is_masked_and_survives_awkward_text(db, name):
    record("x\0", name, before={"api_key": "a"}, after={"n": Decimal("1.5"), "t": "\0\ud800"}, trace_id="é" * 9000)
    (entry,) = search(Filters(principal=name, action="x\0")).items
    assert json.loads(entry.detail) == {
        "before": {"api_key": "[redacted]"},
        "after": {"n": "1.5", "t": "\\u0000\\ud800"},
    }


def test_an_entry_falls_with_its_transaction(db, name):
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        record("key.issued", name)
        raise ZeroDivisionError
    assert not search(Filters(principal=name)).items


def test_csv_opens_in_a_spreadsheet_as_text(db, name):
    record("=1+1", name, capability="摘要", summary='a,"b"\nc', agent_id="\t@cmd", fallback_path=["a", "b"])
    data = b"".join(downloaded(Filters(principal=name), "csv"))
    (row,) = csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert data.startswith(b"\xef\xbb\xbfid,")
    assert [row[column] for column in ("action", "agent_id", "capability", "summary", "fallback_path")] == [
        *("'=1+1", "'\t@cmd", "摘要", 'a,"b"\nc', "a > b")
    ]


def test_an_export_comes_in_pages(db, name):
    Entry.objects.bulk_create(Entry(action="a", principal=name, detail=f'{{"n": {n}}}') for n in range(1500))
    chunks = downloaded(Filters(principal=name), "jsonl")
    assert len(chunks) == 2
    assert [json.loads(line)["detail"]["n"] for line in b"".join(chunks).splitlines()] == list(range(1499, -1, -1))
