import resource
import shutil
from collections.abc import Iterator
from urllib.parse import urlsplit

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core import checks
from django.utils.module_loading import import_string

from dispatch.models import Agent
from reach_site.doctor.finding import Finding

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
FEWEST_OPEN_FILES = 4096
LEAST_FREE_BYTES = 2**30


def environment() -> Iterator[Finding]:
    for message in checks.run_checks():
        if message.level >= checks.WARNING and not message.is_silenced():
            yield Finding("fault" if message.is_serious() else "warning", f"{message.msg} {message.hint or ''}")
    try:
        import_string(settings.REACH_SCORER)
    except ImportError as error:
        yield Finding("fault", f"REACH_SCORER cannot be imported ({error}). Correct it, or add it to PYTHONPATH.")

    public = urlsplit(settings.REACH_PUBLIC_URL)
    if public.scheme == "http" and not (settings.REACH_HOST in LOOPBACK_NAMES and public.hostname in LOOPBACK_NAMES):
        yield Finding(
            "warning", "Keys and passwords cross the network as plain text. Add a TLS proxy and set REACH_PUBLIC_URL."
        )
    else:
        yield Finding("ok", f"The address is {settings.REACH_PUBLIC_URL}.")


def machine() -> Iterator[Finding]:
    if (open_files := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < FEWEST_OPEN_FILES:
        yield Finding("warning", f"A process may open only {open_files} sockets. Raise the hard limit (LimitNOFILE).")
    data = settings.REACH_DATA_DIR
    if settings.REACH_EMBEDDED_POSTGRES and data.exists() and shutil.disk_usage(data).free < LEAST_FREE_BYTES:
        yield Finding("warning", f"Under 1 GB is free for {data}. Free some space, or shorten retention.")


def secret_key() -> Iterator[Finding]:
    try:
        list(Agent.objects.order_by("created_at").values_list("signing_secret", "credentials")[:20])
    except InvalidToken:
        yield Finding("fault", "Stored secrets were encrypted under another REACH_SECRET_KEY. Set the original one.")
