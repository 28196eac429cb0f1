from django.http import HttpResponse
from django.shortcuts import render

from dispatch.console.views import Request, action, page
from dispatch.services.configuration import apply
from dispatch.services.exporting import export


@page("system/configuration/", "admin")
def configuration(request: Request) -> HttpResponse:
    return render(request, "configuration/editor.html", {"exported": export()})


@action("system/configuration/apply/", "admin")
def apply_configuration(request: Request) -> HttpResponse:
    text = request.POST.get("yaml", "").encode()
    report = apply(request.actor, [("YAML", text)], dry_run="confirmed" not in request.POST)
    return render(request, "configuration/report.html", {"report": report, "yaml": text.decode()})
