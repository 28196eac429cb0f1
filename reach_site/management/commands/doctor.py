import sys
from collections.abc import Callable, Iterator
from typing import Any

from django.core.management.base import BaseCommand

from reach_site.doctor import capabilities, configuration, processes, servers
from reach_site.doctor.finding import Finding


class Command(BaseCommand):
    help = "Check settings, servers, workers and upkeep, and say how to mend each fault."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        faults = self._report(configuration.environment, configuration.machine, servers.redis_server)
        # The last checks read the database, so they would only repeat a fault of its own.
        faults += self._report(servers.postgres) or self._report(
            configuration.secret_key, processes.web, processes.workers, capabilities.service_levels
        )
        if faults:
            sys.exit(1)

    def _report(self, *checks: Callable[[], Iterator[Finding]]) -> int:
        """Print the findings, and count the faults."""
        styles = {"ok": self.style.SUCCESS, "warning": self.style.WARNING, "fault": self.style.ERROR}
        findings = [finding for check in checks for finding in check()]
        for level, text in findings:
            self.stdout.write(f"{styles[level](level.ljust(8))}{text}")
        return sum(finding.level == "fault" for finding in findings)
