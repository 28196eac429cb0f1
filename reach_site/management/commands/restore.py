import shutil
import tarfile
from pathlib import Path
from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandParser

from dispatch.models import TaskState
from dispatch.services.capabilities import update_capability
from reach_site import connections
from reach_site.embedded import archive
from reach_site.embedded.postgres import Postgres
from reach_site.errors import SetupError


class Command(BaseCommand):
    help = "Fill a new REACH_DATA_DIR from a file that `reach backup` wrote."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        data = archive.embedded_data()
        with data.exclusive("`reach restore`"):
            postgres = Postgres(data)
            if postgres.folder.exists():
                raise SetupError(f"{data.path} already holds a database. Restore into a new REACH_DATA_DIR.")
            try:
                paused = _restore(postgres, file)
            except BaseException:
                shutil.rmtree(postgres.folder, ignore_errors=True)
                raise
        self.stdout.write(f"Restored into {data.path}. Start it with `reach up`.")
        if paused:
            self.stdout.write(
                f"Paused, because their unfinished tasks may have run since the backup: {', '.join(paused)}. "
                "Cancel the tasks that did, then resume these capabilities in the console."
            )


def _restore(postgres: Postgres, file: Path) -> list[str]:
    with postgres:
        try:
            archive.load(postgres.data, file)
        except OSError as error:
            raise SetupError(f"Cannot restore {file} ({error.strerror}).") from error
        except tarfile.TarError as error:
            raise SetupError(f"{file} is not a complete backup from `reach backup`.") from error
        call_command("migrate", verbosity=0)
        paused = _pause_unfinished_work()
        connections.release_pool()
    return paused


def _pause_unfinished_work() -> list[str]:
    """The backup cannot know what ran after it was taken, and an action must not run twice unless a person says so."""
    unfinished = TaskState.objects.filter(status__in=["pending", "retry", "running", "manual"])
    names = list(unfinished.order_by("capability").values_list("capability", flat=True).distinct())
    for name in names:
        update_capability("restore", name, {"paused": True})
    return names
