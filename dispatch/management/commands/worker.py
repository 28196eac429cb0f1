from typing import Any

from django.core.management import call_command
from django.core.management.base import BaseCommand


class Command(BaseCommand):
    help = "Run an RQ worker that dispatches tasks and does upkeep."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        call_command(
            "rqworker",
            "upkeep",
            "bulk",
            worker_class="dispatch.worker.rq_worker.ReachWorker",
            serializer="rq.serializers.JSONSerializer",  # the command ignores the setting, and defaults to pickle
            worker_ttl=30,
            verbosity=0,
        )
