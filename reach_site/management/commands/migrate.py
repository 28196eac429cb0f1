import time
from typing import Any

from django.core.management.commands import migrate

from reach_site import connections
from reach_site.embedded import on_demand


class Command(migrate.Command):
    help = "Create or update the database's tables. Safe to run on several hosts at once."

    def handle(self, *args: Any, **options: Any) -> None:
        with on_demand.database("migrate"), connections.connect_postgres() as holder:
            # Waiting inside a statement would hold a snapshot, on which a concurrent index build would wait in turn.
            while holder.execute("SELECT pg_try_advisory_lock(hashtext('reach migrate'))").fetchone() != (True,):
                time.sleep(0.2)
            super().handle(*args, **options)
