from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)


def content_security_policy(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        # Browsers hold a form's redirects to `form-action` too, and the OIDC button's leads to the provider.
        leaves = settings.REACH_OIDC_ISSUER and request.path == settings.LOGIN_URL
        response["Content-Security-Policy"] = _POLICY if leaves else f"{_POLICY}; form-action 'self'"
        return response

    return middleware
