from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from reach_site.embedded import archive, on_demand
from reach_site.errors import SetupError


class Command(BaseCommand):
    help = "Write the embedded database and its secret to one file, while the service runs or not."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        data = archive.embedded_data()
        if not (data.path / "postgres").exists():
            raise SetupError(f"{data.path} holds no database. Set REACH_DATA_DIR as the service has it.")
        try:
            with on_demand.database("backup"):
                archive.write(data, file)
        except OSError as error:
            raise SetupError(f"Cannot write {file} ({error.strerror}).") from error
        self.stdout.write(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB). It holds payloads and secrets.")
