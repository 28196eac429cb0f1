"""Not part of the suite. Run it by name: ./reach test -n0 -s tests/faults/long_run.py"""

import json
import os
import time

import pytest

from tests.faults import checker, harness
from tests.faults.report import figures

SIZE = {"seed": 1, "tasks": 200_000, "faults": 210, "seconds": 420}


@pytest.mark.timeout(0)  # every wait in the harness has its own limit
def test_a_long_run_keeps_every_promise(new_cluster):
    size = {name: int(os.environ.get(f"RUN_{name.upper()}", default)) for name, default in SIZE.items()}
    cluster, started = new_cluster(webs=2, workers=3, own_postgres=True), time.monotonic()
    record, stored = harness.run(cluster, **size)
    print(json.dumps({"asked for": size, "seconds": time.monotonic() - started} | figures(record, stored), indent=2))
    found = checker.breaches(record, stored)
    print(json.dumps({name: [len(breaches), *breaches[:10]] for name, breaches in found.items()}, indent=2))
    assert not list(found)
    verified = cluster.stack.reach("audit", "verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
