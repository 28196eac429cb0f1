from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from dispatch.console.views import Request, action, done, page
from dispatch.rules.problems import Problem
from dispatch.services.users import save_user


@page("account/")
def account(request: Request) -> HttpResponse:
    return render(request, "account/account.html", {"asks_current": request.user.has_usable_password()})


@action("account/password/", "viewer")
def change_password(request: Request) -> HttpResponse:
    name, current = request.user.username, request.POST.get("current", "")
    if request.user.has_usable_password() and not authenticate(request, username=name, password=current):
        raise Problem("not_allowed", _("The current password is wrong."))
    update_session_auth_hash(request, save_user(request.actor, name, request.role, request.POST.get("password", "")))
    return done(request, _("Your password is changed, and your other sessions are signed out."))
