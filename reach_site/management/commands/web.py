from typing import Any

from django.core.management.base import BaseCommand

from reach_site import web_server


class Command(BaseCommand):
    help = "Serve the API and the console on REACH_HOST and REACH_PORT."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        web_server.serve()
