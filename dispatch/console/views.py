"""`@page` and `@action` give a view its URL, enforce its role, and show a `Problem` to the person."""

import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotAllowed
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh
from django_htmx.middleware import HtmxDetails

from audit.recording import record
from dispatch.console.navigation import queue_size
from dispatch.console.sharing import shared as share
from dispatch.console.words import word
from dispatch.rules.problems import Problem
from dispatch.services.users import ROLES, Role, role_of
from dispatch.store import database, runtime
from dispatch.store.index import index

_SHARED_SECONDS = 0.9  # less than the pause after a page has loaded, or its first refresh could go back in time


class Request(HttpRequest):
    """What a console view receives."""

    user: User
    htmx: HtmxDetails
    role: Role
    actor: str  # for services and the audit log
    can_operate: bool  # also: may see payloads, contexts and results
    can_admin: bool
    live: bool  # only the `live` block is wanted


View = Callable[..., HttpResponseBase]


class Route(NamedTuple):
    method: str
    pattern: str
    role: Role
    view: View


routes: list[Route] = []


def page(pattern: str, role: Role = "viewer", shared: bool = False) -> Callable[[View], View]:
    """A GET, named after its function. `shared`: the `live` block depends only on the URL, role and language."""
    return functools.partial(_register, "GET", pattern, role, shared)


def action(pattern: str, role: Role) -> Callable[[View], View]:
    """A POST, named after its function."""
    return functools.partial(_register, "POST", pattern, role, False)


def done(request: Request, message: object, to: str | None = None) -> HttpResponse:
    """Ends an action: loads the page again, or goes `to` another, and shows the message there."""
    runtime.call(index.announce_change())
    messages.success(request, str(message))
    if request.htmx:
        return HttpResponseClientRedirect(to) if to else HttpResponseClientRefresh()
    return redirect(to or "/")


def refusal(request: HttpRequest, problem: Problem) -> HttpResponse:
    """For htmx it is plain text, which the script shows in the form that was sent, so that no input is lost."""
    if request.headers.get("HX-Request"):
        return HttpResponse(problem.detail, "text/plain; charset=utf-8", problem.status)
    return render(request, "shell/error.html", {"problem": problem}, status=problem.status)


def _register(method: str, pattern: str, role: Role, shared: bool, view: View) -> View:
    @functools.wraps(view)
    def guarded(request: Request, **arguments: Any) -> HttpResponseBase:
        if request.method != method and (request.method, method) != ("HEAD", "GET"):
            return HttpResponseNotAllowed([method])
        try:
            if not request.user.is_authenticated:
                return _to_sign_in(request)
            _admit(request, role)
            if request.live:
                response = _live(request, functools.partial(view, request, **arguments), shared)
            else:
                response = view(request, **arguments)
        except Problem as problem:
            response = refusal(request, problem)
        except database.UNAVAILABLE:
            response = refusal(request, Problem("unavailable", _("The database is not answering. Try again shortly.")))
        add_never_cache_headers(response)
        return response

    routes.append(Route(method, pattern, role, guarded))
    return guarded


def _to_sign_in(request: Request) -> HttpResponse:
    if request.htmx:
        return HttpResponseClientRedirect(redirect_to_login(request.htmx.current_url_abs_path or "/").url)
    return redirect_to_login(request.get_full_path())


def _admit(request: Request, needed: Role) -> None:
    request.role, request.actor = role_of(request.user), f"user:{request.user.username}"
    request.can_operate, request.can_admin = request.role != "viewer", request.role == "admin"
    request.live = request.method == "GET" and "X-Live" in request.headers
    if ROLES.index(request.role) < ROLES.index(needed):
        record("console.denied", request.actor, summary=f"{request.method} {request.path}", detail={"needs": needed})
        raise Problem("not_allowed", _("This needs the %(role)s role.") % {"role": word(needed)})
    texts = (text for values in (request.GET, request.POST) for _name, sent in values.lists() for text in sent)
    if "\0" in request.path or any("\0" in text for text in texts):
        raise Problem("invalid_request", _("Text may not hold a NUL character."))


def _live(request: Request, view: Callable[[], Any], shared: bool) -> HttpResponseBase:
    def fragment() -> tuple[float, Any]:
        made_at = time.monotonic()
        if shared:  # or the index's own lag would add to the answer's age
            runtime.call(index.refresh())
        return made_at, view()

    key = request.get_full_path(), request.role, get_language()
    made_at, response = share(key, fragment, _SHARED_SECONDS) if shared else fragment()
    if shared:  # middleware goes on to add this user's cookies
        response = HttpResponse(response.content, status=response.status_code, headers=response.headers)
    response["X-Queue-Size"], response["X-Age-Ms"] = queue_size(), round(1000 * (time.monotonic() - made_at))
    return response
