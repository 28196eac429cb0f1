from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from audit.verification import verify

_MOST_SHOWN = 100


class Command(BaseCommand):
    help = "Checks that no entry of the audit log was edited, removed or inserted."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["verify"])
        parser.add_argument("--anchor", help="printed by an earlier run; fails if the log no longer contains it")

    def handle(self, *args: Any, anchor: str | None, **options: Any) -> None:
        report = verify(anchor)
        for problem in report.problems[:_MOST_SHOWN]:
            self.stdout.write(problem)
        if report.problems:
            raise CommandError(f"The audit log does not match its seals. Problems: {len(report.problems):,}.")
        self.stdout.write(
            f"The audit log is intact: {report.intact:,} entries under {report.seals:,} seals, "
            f"{report.expired:,} expired, {report.unsealed:,} not sealed yet."
        )
        if report.expired_before:
            self.stdout.write(f"Retention has removed entries from before {report.expired_before:%Y-%m-%d %H:%M} UTC.")
        if report.anchor:
            self.stdout.write(f"Anchor: {report.anchor}")
