from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from dispatch.console.forms import cleaned
from dispatch.console.paging import page_of
from dispatch.console.views import Request, action, done, page
from dispatch.console.words import word
from dispatch.rules.problems import Problem
from dispatch.services import users


class UserForm(forms.Form):
    name = forms.CharField(label=_("Name"))
    role = forms.ChoiceField(label=_("Role"), choices=lambda: [(role, word(role)) for role in users.ROLES])
    password = forms.CharField(
        label=_("New password"),
        required=False,
        strip=False,
        empty_value=None,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_("Optional: you can give them a sign-in link instead."),
    )


@page("access/users/", "admin")
def user_list(request: Request) -> HttpResponse:
    everybody = User.objects.in_bulk(field_name="username")
    shown, cursor = page_of(request, everybody)
    rows = [users.describe_user(everybody[name]) for name in shown]
    return render(request, "access/users.html", {"users": rows, "next": cursor})


@page("access/user/", "admin")
def user_form(request: Request) -> HttpResponse:
    form, name = UserForm(), request.GET.get("name")
    if name:
        form = UserForm(initial=users.describe_user(users.find_user(name)))
        form.fields["name"].widget.attrs["readonly"] = True
    return render(request, "access/user.html", {"form": form, "name": name})


@action("access/user/save/", "admin")
def save_user(request: Request) -> HttpResponse:
    fields = cleaned(UserForm(request.POST))
    if "new" in request.POST and User.objects.filter(username=fields["name"]).exists():
        raise Problem("edit_conflict", _("%s exists already.") % fields["name"])
    users.save_user(request.actor, **fields)
    return done(request, _("%s is saved.") % fields["name"])


@action("access/user/delete/", "admin")
def delete_user(request: Request) -> HttpResponse:
    users.delete_user(request.actor, name := request.POST.get("name", ""))
    return done(request, _("%s is removed.") % name)


@action("access/user/link/", "admin")
def make_sign_in_link(request: Request) -> HttpResponse:
    link = users.sign_in_link(name := request.POST.get("name", ""), request.actor)
    return render(request, "access/secret.html", {"name": name, "secret": settings.REACH_PUBLIC_URL + link})
