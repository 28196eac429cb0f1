from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from dispatch.console.views import refusal
from dispatch.rules.problems import Problem


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    detail = _("The request is too large, or its host name is not the one in REACH_PUBLIC_URL.")
    return refusal(request, Problem("invalid_host", detail))


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refusal(request, Problem("not_found", _("There is no such page.")))


def server_error(request: HttpRequest) -> HttpResponse:
    return refusal(request, Problem("internal_error", _("Something went wrong on the server. Its log says what.")))


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refusal(request, Problem("not_allowed", _("This form has expired. Load the page again.")))
