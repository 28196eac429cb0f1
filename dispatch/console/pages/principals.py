from datetime import timedelta

from django import forms
from django.db.models import Count, Prefetch, Q
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from dispatch.console.forms import LinesField, cleaned
from dispatch.console.paging import page_of
from dispatch.console.views import Request, action, done, page
from dispatch.models import ApiKey, Principal
from dispatch.rules.problems import Problem
from dispatch.services import access


class PrincipalForm(forms.Form):
    name = forms.CharField(label=_("Name"))
    tenant = forms.CharField(
        label=_("Tenant"), required=False, empty_value=None, help_text=_("Its tasks may name no other.")
    )
    call = LinesField(label=_("May call"), required=False, help_text=_("Names or patterns: ticket.*, text.summarise"))
    serve = LinesField(label=_("May serve"), required=False, help_text=_("What its agents may offer."))
    qps = forms.FloatField(label=_("Tasks per second"), required=False, help_text=_("Empty means no limit."))
    burst = forms.IntegerField(label=_("Burst"), required=False)
    admin = forms.BooleanField(label=_("Admin"), required=False, help_text=_("May do everything in the API."))


class KeyForm(forms.Form):
    name = forms.CharField(widget=forms.HiddenInput, strip=False)
    replaces = forms.IntegerField(widget=forms.HiddenInput, required=False)
    days = forms.IntegerField(
        label=_("Expires after days"), required=False, min_value=1, max_value=36_500, help_text=_("Empty means never.")
    )
    grace = forms.TypedChoiceField(
        label=_("The old key works for"),
        required=False,
        coerce=int,
        initial=3600,
        choices=[(0, _("No longer")), (3600, _("1 hour")), (86_400, _("24 hours")), (604_800, _("7 days"))],
    )


@page("access/", "admin")
def principals(request: Request) -> HttpResponse:
    names = list(Principal.objects.values_list("name", flat=True))
    shown, cursor = page_of(request, names)
    valid = ApiKey.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), revoked_at=None)
    rows = (
        Principal.objects.filter(name__in=shown)
        .annotate(agent_count=Count("agents", filter=Q(agents__left_at=None)))
        .prefetch_related(Prefetch("keys", valid.order_by("pk")))
        .order_by("name")
    )
    return render(request, "access/principals.html", {"principals": rows, "next": cursor, "any": bool(names)})


@page("access/principal/", "admin")
def principal_form(request: Request) -> HttpResponse:
    form, name = PrincipalForm(), request.GET.get("name")
    if name:
        principal = access.find_principal(name)
        form = PrincipalForm(initial=access.describe_principal(principal) | (principal.submit_limit or {}))
        form.fields["name"].widget.attrs["readonly"] = True
    return render(request, "access/principal.html", {"form": form, "name": name})


@action("access/principal/save/", "admin")
def save_principal(request: Request) -> HttpResponse:
    fields = cleaned(PrincipalForm(request.POST))
    name, qps, burst = fields.pop("name"), fields.pop("qps"), fields.pop("burst")
    if "new" in request.POST and Principal.objects.filter(name=name).exists():
        raise Problem("edit_conflict", _("%s exists already.") % name)
    limit = None if qps is None and burst is None else {"qps": qps, "burst": burst}
    access.save_principal(request.actor, name, **fields, submit_limit=limit)
    return done(request, _("%s is saved.") % name)


@action("access/principal/delete/", "admin")
def delete_principal(request: Request) -> HttpResponse:
    access.delete_principal(request.actor, name := request.POST.get("name", ""))
    return done(request, _("%s is removed.") % name)


@page("access/key/", "admin")
def key_form(request: Request) -> HttpResponse:
    form = KeyForm(initial=request.GET.dict())
    if "replaces" not in request.GET:
        del form.fields["grace"]
    return render(request, "access/key.html", {"form": form})


@action("access/key/issue/", "admin")
def issue_key(request: Request) -> HttpResponse:
    asked = cleaned(KeyForm(request.POST))
    expires_at = asked["days"] and timezone.now() + timedelta(days=asked["days"])
    if asked["replaces"] is None:
        key = access.issue_key(request.actor, asked["name"], expires_at)
    else:
        key = access.rotate_key(request.actor, asked["name"], asked["replaces"], asked["grace"] or 0, expires_at)
    return render(request, "access/secret.html", {"name": asked["name"], "secret": key, "is_key": True})


@action("access/key/<int:key_id>/revoke/", "admin")
def revoke_key(request: Request, key_id: int) -> HttpResponse:
    access.revoke_key(request.actor, request.POST.get("name", ""), key_id)
    return done(request, _("The key is revoked."))
