"""Configuration as YAML."""

from django.http import HttpResponse

from dispatch.api.messages import Request
from dispatch.api.routes import route
from dispatch.rules.values import Strict
from dispatch.services import configuration, exporting


class Applying(Strict, kw_only=True):
    dry_run: bool = False


@route("GET", "configuration", who="admin")
def export_configuration(request: Request) -> HttpResponse:
    """Download the live configuration as YAML."""
    return HttpResponse(exporting.export(), "application/yaml; charset=utf-8")


@route("POST", "configuration", who="admin")
def apply_configuration(request: Request, query: Applying, body: bytes) -> configuration.Report:
    """Apply a YAML file, sent as the body: all of it, or nothing."""
    return configuration.apply(request.principal.name, [("body", body)], query.dry_run)
