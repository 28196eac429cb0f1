"""Fills an empty installation with a day of made-up history, and prints the path of a link that signs in.

    REACH_DATA_DIR=FOLDER python -m benchmarks.seed --tasks 1000000

`reach up` must be running on that folder. The agents are pull agents that never claim, so nothing is delivered.
"""

import argparse
import json
import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "reach_site.settings")
django.setup()

from django.db import connection, transaction  # noqa: E402
from django.utils import timezone  # noqa: E402

from audit import sealing  # noqa: E402
from dispatch.models import Agent, Capability, Instance, Principal, Task  # noqa: E402
from dispatch.rules.lanes import Lane, stored_lane  # noqa: E402
from dispatch.services.users import save_user, sign_in_link  # noqa: E402
from dispatch.store.tally import LATENCY_BOUNDS_MS  # noqa: E402

AGENTS, CAPABILITIES, TEAMS = 500, 50, 20  # seed.sql counts on these


@transaction.atomic
def seed(finished: int, waiting: int, parked: int) -> None:
    if Task.objects.exists() or Agent.objects.exists():
        sys.exit("This installation is in use. Made-up history cannot be taken out of the audit log again.")
    teams = [f"team-{number}" for number in range(TEAMS)]
    Principal.objects.bulk_create(
        [Principal(name="fleet", serve=["*"]), *(Principal(name=n, call=["*"]) for n in teams)]
    )
    _add_capabilities()
    _add_agents()
    values: dict[str, Any] = {
        "total": finished + waiting + parked,
        "waiting": waiting,
        "parked": parked,
        "lanes": json.dumps({name: stored_lane(Lane("report.build", None, None, None, 5, name)) for name in teams}),
        "bounds": list(LATENCY_BOUNDS_MS),
    }
    with connection.cursor() as cursor:
        cursor.execute("set local work_mem = '512MB'; select setseed(0)")
        cursor.execute(Path(__file__).with_suffix(".sql").read_text(), values)


def _add_capabilities() -> None:
    Capability.objects.bulk_create(
        [
            Capability(name="report.build", overrides={"paused": True}),
            Capability(name="contract.review"),
            *(Capability(name=f"work.{n}", declared={"side_effect": n % 2 == 1}) for n in range(CAPABILITIES)),
        ]
    )


def _add_agents() -> None:
    now = timezone.now()
    agents = Agent.objects.bulk_create(
        Agent(
            agent_id=f"agent-{number}",
            owner_id="fleet",
            kind=Agent.Kind.PULL,
            skills=[f"work.{(number + step) % CAPABILITIES}" for step in range(3)],
            heartbeat_interval=3600,
            claiming_until=now + timedelta(days=1),
        )
        for number in range(AGENTS)
    )
    beats = [now - timedelta(seconds=10 * step) for step in range(30, -1, -1)]
    Instance.objects.bulk_create(
        Instance(agent=agent, max_concurrency=64, load_level=number % 10 / 10, last_beat_at=now, recent_beats=beats)
        for number, agent in enumerate(agents)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tasks", type=int, default=1_000_000, help="finished tasks")
    parser.add_argument("--waiting", type=int, default=0, help="tasks that wait on a paused capability")
    parser.add_argument("--parked", type=int, default=1000, help="tasks in the operator queue")
    sizes = parser.parse_args()
    if sizes.tasks < 1:
        parser.error("--tasks must be at least 1")
    seed(sizes.tasks, sizes.waiting, sizes.parked)
    with connection.cursor() as cursor:
        cursor.execute("vacuum analyze")
    while sealing.seal():
        pass
    print(sign_in_link(save_user("command", "benchmark", "admin").username))


if __name__ == "__main__":
    main()
