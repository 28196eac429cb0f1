"""The pages that need no session."""

from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.contrib.auth.views import LoginView
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from audit.recording import record
from dispatch.console.security import client_address
from dispatch.console.views import refusal
from dispatch.rules.problems import Problem
from dispatch.services import users

_PAGE = "account/sign_in.html"
with_password = LoginView.as_view(template_name=_PAGE, extra_context={"oidc": settings.REACH_OIDC_ISSUER})


def locked_out(request: HttpRequest, *_: Any) -> HttpResponse:
    response = render(request, _PAGE, {"locked": True, "oidc": settings.REACH_OIDC_ISSUER}, status=429)
    response["Retry-After"] = int(settings.AXES_COOLOFF_TIME.total_seconds())
    return response


@never_cache
@require_GET
def with_link(request: HttpRequest, token: str) -> HttpResponse:
    try:
        start_session(request, users.redeem_sign_in_link(token))
    except Problem as problem:
        if not request.user.is_authenticated:
            return refusal(request, problem)
    return redirect("/")


@never_cache
def first_admin(request: HttpRequest, token: str) -> HttpResponse:
    name, password = request.POST.get("username", ""), request.POST.get("password", "")
    try:
        users.check_setup_link(token)
        if request.method != "POST":
            return render(request, "account/setup.html")
        start_session(request, users.create_first_admin(token, name, password))
    except Problem as problem:
        if problem.code != "invalid_request":
            return refusal(request, problem)
        return render(request, "account/setup.html", {"error": problem.detail, "name": name}, status=problem.status)
    return redirect("/")


def start_session(request: HttpRequest, user: User) -> None:
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")


@receiver(user_logged_in)
def _signed_in(request: HttpRequest, user: User, **_: Any) -> None:
    record("user.signed_in", f"user:{user.username}", detail={"from": client_address(request)})


@receiver(user_logged_out)
def _signed_out(user: User | None, **_: Any) -> None:
    if user:
        record("user.signed_out", f"user:{user.username}")


@receiver(user_login_failed)
def _sign_in_failed(request: HttpRequest, credentials: dict[str, str], **_: Any) -> None:
    # A name that nobody has may be a password typed in the wrong box.
    name = credentials.get("username", "")
    actor = f"user:{name}" if User.objects.filter(username=name).exists() else "anonymous"
    record("user.sign_in_failed", actor, detail={"from": client_address(request)})
