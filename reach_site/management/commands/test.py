import os
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from reach_site.errors import SetupError


class Command(BaseCommand):
    help = "Run the test suite on servers of its own. Arguments go to pytest."

    def run_from_argv(self, argv: list[str]) -> None:
        self.handle(*argv[2:])

    def handle(self, *args: Any, **options: Any) -> None:
        if not (settings.BASE_DIR / "manage.py").exists():
            raise SetupError("The tests are not part of the installed package. Run `./reach test` in a clone.")
        os.chdir(settings.BASE_DIR)
        # Each process runs its own servers, and often waits for them. A later -n among the arguments wins.
        parallel = ["-n", str(min(4, (os.cpu_count() or 1) + 1)), "--dist", "loadfile"]
        os.execv(sys.executable, [sys.executable, "-m", "pytest", *parallel, *args])
