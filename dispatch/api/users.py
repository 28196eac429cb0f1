"""Console users."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from dispatch.api.messages import Request
from dispatch.api.routes import Page, Paging, route
from dispatch.rules.values import Label, Strict
from dispatch.services import users
from dispatch.services.users import Role, describe_user


class UserFields(Strict, kw_only=True):
    """Without a `password`, a new user signs in by link or OIDC, and an old one keeps theirs."""

    role: Role
    password: Label | None = None


@route("GET", "users", who="admin")
def list_users(request: Request, query: Paging) -> Page[dict[str, Any]]:
    """List the console's users."""
    by_name = User.objects.in_bulk(field_name="username")
    return query.of(by_name, lambda name: describe_user(by_name[name]))


@route("GET", "users/<name>", who="admin")
def get_user(request: Request, name: str) -> dict[str, Any]:
    """Read a console user."""
    return describe_user(users.find_user(name))


@route("PUT", "users/<name>", who="admin")
def put_user(request: Request, name: str, body: UserFields) -> dict[str, Any]:
    """Create or change a console user."""
    return describe_user(users.save_user(request.principal.name, name, body.role, body.password))


@route("DELETE", "users/<name>", who="admin", status=204)
def delete_user(request: Request, name: str) -> None:
    """Delete a console user. The last admin cannot be deleted."""
    users.delete_user(request.principal.name, name)


@route("POST", "users/<name>/sign-in-link", who="admin")
def make_sign_in_link(request: Request, name: str) -> dict[str, str]:
    """Make a link that signs the user in once, within a day."""
    return {"url": settings.REACH_PUBLIC_URL + users.sign_in_link(name, request.principal.name)}
