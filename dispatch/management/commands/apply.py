import contextlib
import os
import time
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import close_old_connections

from dispatch.rules.problems import Problem
from dispatch.services.configuration import apply
from dispatch.store.database import UNAVAILABLE

POLL_SECONDS = 0.4
Files = list[tuple[str, bytes]]


class Command(BaseCommand):
    help = "Applies YAML configuration files: all of them, or nothing. Of two files the later wins."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", nargs="+", metavar="FILE")
        parser.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
        parser.add_argument("--watch", action="store_true", help="keep running, and apply each edit")

    def handle(self, *args: Any, files: list[str], dry_run: bool, watch: bool, **options: Any) -> None:
        self.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
        if isinstance(contents := _read(files), str):
            raise CommandError(contents)
        if watch:
            with contextlib.suppress(KeyboardInterrupt):
                self._watch(files, contents, dry_run)
        elif refusal := self._apply(contents, dry_run):
            raise CommandError(refusal)

    def _watch(self, names: list[str], seen: Files | str, dry_run: bool) -> None:
        handled: Files | str | None = None
        while True:
            earlier, seen = seen, _read(names)
            if seen == earlier and seen != handled:  # the same twice, so not in the middle of being saved
                try:
                    refusal = seen if isinstance(seen, str) else self._apply(seen, dry_run)
                    handled = seen
                except UNAVAILABLE:
                    refusal = "Postgres is unavailable; trying again."
                finally:
                    close_old_connections()
                if refusal:
                    self.stderr.write(refusal)
            time.sleep(POLL_SECONDS)

    def _apply(self, files: Files, dry_run: bool) -> str | None:
        """Returns why the files were refused, if they were."""
        try:
            report = apply("command", files, dry_run, os.environ)
        except Problem as problem:
            return f"{problem.detail}\nNothing was changed."
        count = f"{len(report.changes)} change{'s' * (len(report.changes) != 1)}"
        verdict = f"Dry run: {count}, not applied." if dry_run else f"Applied {count}."
        self.stdout.write("\n".join([*report.notes, *report.changes, verdict if report.changes else "No changes."]))
        return None


def _read(names: list[str]) -> Files | str:
    """The files, or why one cannot be read."""
    try:
        return [(name, Path(name).read_bytes()) for name in names]
    except OSError as error:
        return f"Cannot read {error.filename}: {error.strerror}."
