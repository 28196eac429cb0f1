from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from dispatch.console.views import Request, page
from dispatch.models import Agent, Capability, Task
from dispatch.rules.problems import Problem


@page("jump/")
def jump(request: Request) -> HttpResponse:
    """Goes to whatever the pasted text names."""
    if not (text := request.GET.get("q", "").strip()):
        return redirect("/")
    if Task.objects.filter(task_id=text).exists():
        return redirect(reverse("task", args=[text]))
    if Task.objects.filter(trace_id=text).exists():
        return redirect(reverse("trace", args=[text]))
    if Capability.objects.filter(name=text).exists():
        return redirect(reverse("capability", args=[text]))
    if Agent.objects.filter(agent_id__icontains=text, left_at=None).exists():
        return redirect(f"/agents/?{urlencode({'q': text})}")
    if Task.objects.filter(business_key=text).exists():
        return redirect(f"/tasks/?{urlencode({'business_key': text})}")
    raise Problem("not_found", _("No task, trace, business key, agent or capability is called “%s”.") % text[:200])
