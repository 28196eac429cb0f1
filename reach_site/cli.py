"""The entry point behind `reach` and manage.py."""

import os
import sys

from django.core.management import execute_from_command_line

from reach_site.errors import SetupError


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "reach_site.settings"
    try:
        execute_from_command_line(["reach", *sys.argv[1:]])
    except SetupError as error:
        sys.exit(f"reach: {error}")
