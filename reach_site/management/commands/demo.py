import json
import os
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from dispatch.models import ApiKey
from dispatch.services.access import issue_key, save_principal
from dispatch.services.users import save_user, sign_in_link
from reach_site import service
from reach_site.child import Child
from reach_site.supervisor import say

PRINCIPALS: dict[str, dict[str, Any]] = {
    "demo-admin": {"admin": True},
    "web-shop": {"call": ["intent.analyse"]},
    "reporting": {"call": ["text.*"]},
    "back-office": {"call": ["invoice.*", "refund.*", "contract.*"]},
    "support-desk": {"call": ["ticket.*", "customer.*"], "serve": ["intent.*", "ticket.*", "customer.*"]},
    "finance": {"serve": ["invoice.*", "refund.*"]},
    "summarisers": {"serve": ["text.*"]},
}


class Command(BaseCommand):
    help = "Run everything on separate data, with sample agents, traffic and failures to triage."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        with service.running() as supervisor:
            keys = {name: _new_key(name) for name in PRINCIPALS}
            env = {**os.environ, "DEMO_URL": settings.REACH_LOCAL_URL, "DEMO_KEYS": json.dumps(keys)}
            command = [sys.executable, "-m", "reach_site.demo"]
            supervisor.start(Child("the sample fleet", command, env, cwd=settings.BASE_DIR))
            save_user("demo", "demo", role="admin")
            say(f"Sign in with this link: {settings.REACH_PUBLIC_URL}{sign_in_link('demo')}")


def _new_key(name: str) -> str:
    save_principal("demo", name, **PRINCIPALS[name])
    ApiKey.objects.filter(principal=name).delete()  # The last run's, which nobody holds any more.
    return issue_key("demo", name)
