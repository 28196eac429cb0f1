from argparse import ArgumentParser
from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import transaction
from django.utils import timezone

from dispatch.models import Principal
from dispatch.rules.problems import Problem
from dispatch.services import access


class Command(BaseCommand):
    help = "Print a new API key, creating its principal if need be. Globs are added to the principal's allow-lists."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--call", action="append", default=[], metavar="GLOB", help="capabilities it may call")
        parser.add_argument("--serve", action="append", default=[], metavar="GLOB", help="capabilities it may serve")
        parser.add_argument("--tenant")
        parser.add_argument("--admin", action="store_true")
        parser.add_argument("--expires-in-days", type=int, choices=range(1, 36501), metavar="DAYS")

    @transaction.atomic
    def handle(self, *args: Any, name: str, **options: Any) -> None:
        known = Principal.objects.filter(name=name).first() or Principal()
        fields = {side: list(dict.fromkeys(getattr(known, side) + options[side])) for side in ("call", "serve")}
        fields |= {field: options[field] for field in ("tenant", "admin") if options[field]}
        days = options["expires_in_days"]
        try:
            access.save_principal("command", name, **fields)
            self.stdout.write(access.issue_key("command", name, days and timezone.now() + timedelta(days=days)))
        except Problem as problem:
            raise CommandError(problem.detail) from None
