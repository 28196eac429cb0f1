"""Settings, all derived from the environment. docs/commands.md lists the variables."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import dj_database_url

from reach_site import environment
from reach_site.console_settings import *  # noqa: F403
from reach_site.data_dir import DataDir
from reach_site.errors import SetupError

BASE_DIR = Path(__file__).resolve().parent.parent
DEBUG = False
ROOT_URLCONF = "reach_site.urls"
ASGI_APPLICATION = "reach_site.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "reach_site",
    "dispatch",
    "audit",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.contrib.postgres",
    "django_rq",
    "django_htmx",
    "axes",
    *CONSOLE_APPS,  # noqa: F405
]

REACH_WORKERS = environment.number("REACH_WORKERS", min(4, max(1, (os.cpu_count() or 1) // 2)), 0, 64)
REACH_ENDPOINT_ALLOW = environment.networks("REACH_ENDPOINT_ALLOW")
REACH_SCORER = environment.text("REACH_SCORER", "dispatch.rules.scoring.score")
REACH_EMBEDDING_MODEL = environment.text("REACH_EMBEDDING_MODEL")
REACH_TASK_RETENTION_DAYS = environment.number("REACH_TASK_RETENTION_DAYS", 30, 1, 36500)
REACH_AUDIT_RETENTION_DAYS = environment.number("REACH_AUDIT_RETENTION_DAYS", 365, 1, 36500)

# Storage

_data = DataDir.from_environment()
_external_database = environment.url("DATABASE_URL", "postgresql", "postgres")
_external_redis = environment.url("REDIS_URL", "redis", "rediss", "unix")

REACH_DATA_DIR = _data.path
REACH_EMBEDDED_POSTGRES = not _external_database
REACH_EMBEDDED_VALKEY = not _external_redis
DATABASE_URL = _external_database or _data.database_url()
REDIS_URL = _external_redis or _data.redis_url()

SECRET_KEY = environment.secret("REACH_SECRET_KEY")
if not SECRET_KEY and _external_database:
    raise SetupError("With DATABASE_URL, set REACH_SECRET_KEY, the same on all hosts. Make one: openssl rand -hex 32")
SECRET_KEY = SECRET_KEY or _data.secret_key()
SECRET_KEY_FALLBACKS = environment.items("REACH_SECRET_KEY_FALLBACKS")

# The threads that use the ORM. The pool has a connection for each, and for the main thread, so none can starve another.
REACH_ORM_THREADS = {"services": 6, "pages": 6, "index": 1, "search": 1, "export": 1, "upkeep": 1}
_pool_size = sum(REACH_ORM_THREADS.values()) + 1

_database = dj_database_url.parse(DATABASE_URL, conn_health_checks=True)
_database["OPTIONS"] = {
    "connect_timeout": 3,
    # Give up on a server that has vanished, and have the server give up on a process that stalls with rows locked.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 12_000,
    "options": "-c idle_in_transaction_session_timeout=60s",
    **_database.get("OPTIONS", {}),
    # A short reconnect_timeout keeps the pool's backoff short, so that it is back soon after an outage.
    "pool": {"min_size": 1, "max_size": _pool_size, "timeout": 5, "max_idle": 60, "reconnect_timeout": 2},
}
DATABASES = {"default": _database}

RQ_QUEUES = {name: {"URL": REDIS_URL, "SERIALIZER": "rq.serializers.JSONSerializer"} for name in ("upkeep", "bulk")}

# Addresses

REACH_HOST = environment.text("REACH_HOST", "127.0.0.1")
REACH_PORT = environment.number("REACH_PORT", 8080, 1, 65535)

_on_every_interface = REACH_HOST in ("0.0.0.0", "::")
_local_host = "localhost" if _on_every_interface else f"[{REACH_HOST}]" if ":" in REACH_HOST else REACH_HOST
_public_url = environment.origin("REACH_PUBLIC_URL")

REACH_LOCAL_URL = f"http://{_local_host}:{REACH_PORT}"
REACH_PUBLIC_URL = _public_url or REACH_LOCAL_URL

_public_host = urlsplit(REACH_PUBLIC_URL).hostname or ""
ALLOWED_HOSTS = [
    f"[{_public_host}]" if ":" in _public_host else _public_host,
    *(_local_host, "localhost", "127.0.0.1", "[::1]"),
    *environment.items("REACH_ALLOWED_HOSTS"),
]
if _on_every_interface and not _public_url:
    ALLOWED_HOSTS = ["*"]  # Nothing tells by which names this machine is reached.
CSRF_TRUSTED_ORIGINS = [REACH_PUBLIC_URL]

if REACH_PUBLIC_URL.startswith("https:"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(REACH_PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^health/?$", r"^metrics/?$", r"^api/"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # HSTS for subdomains and preloading bind other sites for years: that is for the domain's owner to choose.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

# Pages

LOGIN_URL = "/login/"
USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # Serves dispatch/static/ in place, with no collectstatic step.

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "audit.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "psycopg.pool": {"level": "ERROR"},  # It warns of every try to reconnect; the caller reports the outage.
        **{
            name: {"level": environment.choice("REACH_LOG_LEVEL", "INFO", "DEBUG", "WARNING", "ERROR")}
            for name in ("dispatch", "audit", "reach_site")
        },
    },
}
