import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from dispatch.rules.problems import Problem
from dispatch.services.users import ROLES, save_user, sign_in_link


class Command(BaseCommand):
    help = "Create or update a console user. Without a password, print a one-time link that signs the user in."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=ROLES, required=True)
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")

    def handle(self, *args: Any, name: str, role: str, password_stdin: bool, **options: Any) -> None:
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n") if password_stdin else None
        try:
            save_user("command", name, role, password)
        except Problem as problem:
            raise CommandError(problem.detail) from None
        self.stderr.write(f"Saved {name} as {role}.", self.style.SUCCESS)
        if password is None:
            self.stdout.write(settings.REACH_PUBLIC_URL + sign_in_link(name))
