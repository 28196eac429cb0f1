from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from dispatch.services.users import setup_link
from reach_site import service
from reach_site.supervisor import say


class Command(BaseCommand):
    help = "Run everything: Postgres and Valkey unless external ones are set, migrations, web and workers."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        with service.running():
            if path := setup_link():
                say(f"Create the first admin with this link, which works once: {settings.REACH_PUBLIC_URL}{path}")
