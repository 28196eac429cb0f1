"""Single sign-on. The provider says who somebody is; only users that an admin has added get in."""

from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from audit.recording import record
from dispatch.console.sign_in import start_session
from dispatch.console.views import refusal
from dispatch.rules.problems import Problem


class Adapter(DefaultSocialAccountAdapter):
    """Each hook ends the flow, so allauth's own sign-up and account pages are never reached."""

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> NoReturn:
        data = sociallogin.account.extra_data
        claims = data.get("id_token", {}) | data.get("userinfo", {})
        name = str(claims.get(settings.REACH_OIDC_CLAIM) or "")
        if settings.REACH_OIDC_CLAIM == "email":
            if claims.get("email_verified") not in (True, "true"):
                _refuse(request, _("The provider has not verified your e-mail address."))
            name = name.lower()
        if (user := User.objects.filter(username=name, is_active=True).first()) is None:
            _refuse(request, _("There is no user called “%s”. Ask an admin to add you.") % name)
        start_session(request, user)
        raise ImmediateHttpResponse(redirect(sociallogin.get_redirect_url(request) or "/"))

    def on_authentication_error(self, request: HttpRequest, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse(request, _("Single sign-on did not finish. Try again, or check the provider's settings."))


def _refuse(request: HttpRequest, why: str) -> NoReturn:
    record("user.sign_in_failed", "anonymous", summary=why)
    raise ImmediateHttpResponse(refusal(request, Problem("not_allowed", why)))


@require_POST
def begin(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return views.login(request, provider_id)
    except OSError:
        return refusal(request, Problem("unavailable", _("The single sign-on provider does not answer.")))


urlpatterns = [
    path("<provider_id>/login/", begin, name="openid_connect_login"),
    path("<provider_id>/callback/", views.callback, name="openid_connect_callback"),
]
