from typing import Any

from django.core.management.base import BaseCommand

from dispatch.services.exporting import export


class Command(BaseCommand):
    help = "Prints the live configuration as YAML that `apply` reads."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.buffer.write(export().encode())  # UTF-8 whatever the locale, as `apply` expects
