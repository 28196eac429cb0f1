"""Settings of the console: middleware, templates and sign-in."""

import warnings
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

from reach_site import environment
from reach_site.errors import SetupError

_ROOT = Path(__file__).resolve().parent.parent

CONSOLE_APPS = ["django.forms"]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "dispatch.console.security.content_security_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "axes.middleware.AxesMiddleware",
]
# WhiteNoise reads files synchronously, which for a few small ones is fine.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "dispatch.console.tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
                "dispatch.console.navigation.navigation",
            ],
        },
    }
]
LOCALE_PATHS = [_ROOT / "dispatch" / "console" / "locale"]
FORM_RENDERER = "dispatch.console.forms.Renderer"
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024  # a 1 MiB payload, indented and URL-encoded

# Cookies ignore the port, so Django's usual names would clash with another site's on localhost.
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME, LANGUAGE_COOKIE_NAME = "reach_session", "reach_csrf", "reach_language"
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
CSRF_FAILURE_VIEW = "dispatch.console.errors.stale_form"
LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "/", "/login/"

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
# By address alone, one person's typos would lock out everybody behind the same proxy.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_CALLABLE = "dispatch.console.sign_in.locked_out"
AXES_CLIENT_IP_CALLABLE = "dispatch.console.security.client_address"
AXES_DISABLE_ACCESS_LOG = True  # the audit log has it

REACH_OIDC_ISSUER = environment.url("REACH_OIDC_ISSUER", "https", "http")
REACH_OIDC_CLAIM = environment.text("REACH_OIDC_CLAIM", "email")
if REACH_OIDC_ISSUER:
    if not find_spec("allauth"):
        raise SetupError("REACH_OIDC_ISSUER needs the oidc extra: pip install 'django-allauth[socialaccount]'")
    if not (_client_id := environment.text("REACH_OIDC_CLIENT_ID")):
        raise SetupError("With REACH_OIDC_ISSUER, set REACH_OIDC_CLIENT_ID and REACH_OIDC_CLIENT_SECRET.")
    CONSOLE_APPS += ["allauth", "allauth.account", "allauth.socialaccount"]
    CONSOLE_APPS += ["allauth.socialaccount.providers.openid_connect"]
    MIDDLEWARE += ["allauth.account.middleware.AccountMiddleware"]
    SOCIALACCOUNT_ADAPTER = "dispatch.console.oidc.Adapter"
    _app = {
        "provider_id": "sso",
        "name": "SSO",
        "client_id": _client_id,
        "secret": environment.text("REACH_OIDC_CLIENT_SECRET"),
        "settings": {"server_url": REACH_OIDC_ISSUER.rstrip("/"), "oauth_pkce_enabled": True},
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_app]}}
