from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dispatch.console.forms import cleaned
from dispatch.console.views import Request, action, done, page
from dispatch.models import Channel, Routing
from dispatch.rules.access import allows
from dispatch.rules.notifications import CAPABILITY
from dispatch.rules.problems import Problem
from dispatch.rules.values import convert
from dispatch.services import channels as service
from dispatch.services.capabilities import update_routing
from dispatch.store import runtime


class ChannelForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=200)
    alerts = forms.BooleanField(label=_("Send alerts here"), required=False)
    url = forms.CharField(
        label=_("Apprise URL"),
        required=False,
        widget=forms.Textarea(
            {"rows": 2, "placeholder": "mailtos://user:password@example.com?to=ops@example.com", "spellcheck": "false"}
        ),
        help_text=_("It is encrypted and never shown again; empty keeps it."),
    )


@page("channels/", "admin")
def channels(request: Request) -> HttpResponse:
    falls_back = allows(tuple(Routing.current().settings.fallback_allowlist), CAPABILITY)
    return render(request, "alerts/channels.html", {"channels": service.list_channels(), "falls_back": falls_back})


@page("channels/form/", "admin")
def channel_form(request: Request) -> HttpResponse:
    stored = Channel.objects.filter(name=request.GET.get("name")).values("name", "alerts").first()
    form = ChannelForm(initial=dict(stored or {"alerts": True}))
    form.fields["name"].widget.attrs["readonly"] = stored is not None
    return render(request, "alerts/channel.html", {"form": form, "stored": stored})


@action("channels/save/", "admin")
def save_channel(request: Request) -> HttpResponse:
    typed = cleaned(ChannelForm(request.POST))
    if "editing" not in request.POST and Channel.objects.filter(name=typed["name"]).exists():
        raise Problem("invalid_request", gettext("A channel with this name exists."))
    fields = convert({"url": typed["url"] or None, "alerts": typed["alerts"]}, service.ChannelFields)
    service.save_channel(request.actor, typed["name"], fields)
    return done(request, gettext("%s is saved.") % typed["name"])


@action("channels/delete/", "admin")
def delete_channel(request: Request) -> HttpResponse:
    service.delete_channel(request.actor, name := request.POST.get("name", ""))
    return done(request, gettext("%s is removed.") % name)


@action("channels/test/", "admin")
def send_test_message(request: Request) -> HttpResponse:
    outcome = runtime.call(service.send_test(request.actor, request.POST.get("name", "")))
    if outcome.error:
        raise Problem("invalid_request", gettext("The test message failed: %s") % outcome.error)
    return done(request, gettext("The test message is sent."))


@action("channels/up/", "admin")
def move_channel_up(request: Request) -> HttpResponse:
    names, name = [channel.name for channel in service.list_channels()], request.POST.get("name", "")
    if name in names[1:]:
        place = names.index(name)
        names.insert(place - 1, names.pop(place))
        update_routing(request.actor, {"channel_priority": names})
    return done(request, gettext("The order is saved."))


@action("channels/fallback/", "admin")
def switch_channel_fallback(request: Request) -> HttpResponse:
    others = [glob for glob in Routing.current().settings.fallback_allowlist if not allows((glob,), CAPABILITY)]
    update_routing(request.actor, {"fallback_allowlist": [*others, CAPABILITY] if "on" in request.POST else others})
    return done(request, gettext("The fallback is saved."))
