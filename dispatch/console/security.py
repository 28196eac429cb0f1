import ipaddress
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "font-src 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        # Browsers hold a form's redirects to `form-action` too, and the OIDC button's leads to the provider.
        leaves = settings.REACH_OIDC_ISSUER and request.path == settings.LOGIN_URL
        response["Content-Security-Policy"] = _POLICY if leaves else f"{_POLICY}; form-action 'self'"
        return response

    return middleware


def client_address(request: HttpRequest) -> str | None:
    """Behind the proxy that an https address implies, the last entry is the one that the proxy itself added."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.SECURE_PROXY_SSL_HEADER else ""
    try:
        return str(ipaddress.ip_address(forwarded.rpartition(",")[2].strip()))
    except ValueError:
        return request.META.get("REMOTE_ADDR")
