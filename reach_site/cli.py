"""The entry point behind `reach` and manage.py."""

import contextlib
import os
import resource
import secrets
import sys

import django.db
import psycopg
import redis
from django.core.management import execute_from_command_line, get_commands, load_command_class

from reach_site import connections
from reach_site.data_dir import DataDir
from reach_site.errors import SetupError

OWN_APPS = ("reach_site", "dispatch", "audit")


def main() -> None:
    arguments = sys.argv[1:]
    _prepare_environment(arguments[0] if arguments else "")
    _raise_open_file_limit()
    try:
        if arguments in ([], ["help"], ["-h"], ["--help"]):
            print(_usage())
        else:
            execute_from_command_line(["reach", *arguments])
    except SetupError as error:
        sys.exit(f"reach: {error}")
    except (django.db.Error, psycopg.Error, redis.ConnectionError, redis.TimeoutError) as error:
        if "--traceback" in arguments or not (explanation := connections.explain(error)):
            raise
        sys.exit(f"reach: {explanation}")
    except KeyboardInterrupt:
        sys.exit(130)


def _prepare_environment(command: str) -> None:
    """Keep the demo and the tests off the real installation. Settings are read once, so this comes before them."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "reach_site.settings"
    if command in ("demo", "test"):
        for name in ("DATABASE_URL", "REDIS_URL", "REACH_SECRET_KEY"):
            os.environ.pop(name, None)
    if command == "demo":
        os.environ["REACH_DATA_DIR"] = str(DataDir.from_environment().path / "demo")
        os.environ["REACH_ENDPOINT_ALLOW"] = "127.0.0.1"  # The sample agents, whatever REACH_HOST is.
        os.environ.setdefault("REACH_LOG_LEVEL", "ERROR")  # Its staged failures would scroll the link away.
    if command == "test":
        os.environ["REACH_SECRET_KEY"] = secrets.token_hex(32)


def _raise_open_file_limit() -> None:
    """Each long poll and each delivery in flight holds a socket, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65536 if hard == resource.RLIM_INFINITY else min(hard, 2**20)
    with contextlib.suppress(ValueError):  # macOS has a lower ceiling than it reports.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _usage() -> str:
    django.setup()
    own = sorted((name, app) for name, app in get_commands().items() if app in OWN_APPS)
    lines = [f"  {name:<13}{load_command_class(app, name).help.splitlines()[0]}" for name, app in own]
    footer = "`reach COMMAND --help` gives its options, and `reach help --commands` adds Django's commands."
    return "\n".join(["Usage: reach COMMAND [OPTIONS]", "", *lines, "", footer])
