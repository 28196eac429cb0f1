"""Point Django at servers of this process's own, whatever the shell's variables say, and load the shared fixtures."""

import os
import secrets
import tempfile

import django

for variable in list(os.environ):
    if variable.startswith("REACH_") and variable not in ("REACH_CACHE_DIR", "REACH_CONDA_CHANNEL"):
        del os.environ[variable]
os.environ.pop("DATABASE_URL", None)
os.environ.pop("REDIS_URL", None)
os.environ.update(
    DJANGO_SETTINGS_MODULE="reach_site.settings",
    REACH_DATA_DIR=os.path.join(tempfile.gettempdir(), f"reach-test-{secrets.token_hex(6)}"),
    REACH_SECRET_KEY=secrets.token_hex(32),
)
django.setup()
# Playwright keeps an event loop running in the tests' thread, where Django would refuse to query.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"

from tests.support.fixtures import *  # noqa: E402, F403
