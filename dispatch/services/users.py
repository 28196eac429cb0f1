"""Console users. A role is stored in Django's two flags: an admin is a superuser, an operator is staff."""

from datetime import timedelta
from typing import Any, Literal, get_args

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.utils import timezone

from audit.recording import record
from dispatch.rules.problems import Problem
from dispatch.rules.values import Name, convert

Role = Literal["viewer", "operator", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)  # each may do all that the one before it may
LINK_LIFE = timedelta(days=1)


def role_of(user: User) -> Role:
    return "admin" if user.is_superuser else "operator" if user.is_staff else "viewer"


def describe_user(user: User) -> dict[str, Any]:
    return {"name": user.username, "role": role_of(user), "created_at": user.date_joined, "last_login": user.last_login}


def find_user(name: str) -> User:
    if (user := User.objects.filter(username=User.normalize_username(name)).first()) is None:
        raise Problem("not_found", f"There is no user `{name}`.")
    return user


@transaction.atomic
def save_user(actor: str, name: str, role: str, password: str | None = None) -> User:
    """Creates or updates. Without a password a new user signs in by link or OIDC, and an old one keeps theirs."""
    if role not in ROLES:
        raise Problem("invalid_request", f"`role` must be one of {', '.join(ROLES)}.")
    _take_turn()
    name = convert(User.normalize_username(name), Name, field="name")
    try:
        User._meta.get_field("username").clean(name, None)
        user = User.objects.filter(username=name).first() or User(username=name)
        if password is not None:
            validate_password(password, user)
    except ValidationError as error:
        raise Problem("invalid_request", " ".join(error.messages)) from None
    before = {"role": role_of(user)} if user.pk else None
    if role != "admin":
        _keep_an_admin(user)
    if password is not None or not user.pk:
        user.set_password(password)
    user.is_superuser, user.is_staff = role == "admin", role != "viewer"
    user.save()
    facts = {"user": name, "sign_in_changed": password is not None}
    record("user.saved", actor, before=before, after={"role": role}, detail=facts, summary=f"{name}: {role}")
    return user


@transaction.atomic
def delete_user(actor: str, name: str) -> None:
    _take_turn()
    user = find_user(name)
    _keep_an_admin(user)
    record("user.deleted", actor, before={"role": role_of(user)}, detail={"user": name}, summary=name)
    user.delete()


def setup_link() -> str | None:
    """The path of a page that creates the first admin; None once there is one, which also ends every such link."""
    return None if _admins().exists() else f"/setup/{signing.dumps('setup', salt='setup')}/"


def check_setup_link(token: str) -> None:
    _read(token, "setup")
    if _admins().exists():
        raise Problem("not_allowed", "An admin exists already. Sign in instead.")


@transaction.atomic
def create_first_admin(token: str, name: str, password: str) -> User:
    _take_turn()
    check_setup_link(token)
    return save_user(f"user:{name}", name, "admin", password)


def sign_in_link(username: str, actor: str = "command") -> str:
    """The path of a link that works until the user's next sign-in or change of password."""
    user = find_user(username)
    record("user.link_issued", actor, detail={"user": user.username}, summary=user.username)
    return f"/login/{signing.dumps([user.pk, _stamp(user)], salt='sign-in')}/"


@transaction.atomic
def redeem_sign_in_link(token: str) -> User:
    pk, stamp = _read(token, "sign-in")
    user = User.objects.select_for_update().filter(pk=pk, is_active=True).first()
    if user is None or _stamp(user) != stamp:
        raise Problem("not_allowed", "This link has been used already.")
    user.last_login = timezone.now()
    user.save(update_fields=["last_login"])
    return user


def _stamp(user: User) -> str:
    return signing.Signer(salt="sign-in").signature(f"{user.last_login}{user.password}")[:16]


def _read(token: str, salt: str) -> Any:
    try:
        return signing.loads(token, salt=salt, max_age=LINK_LIFE)
    except signing.BadSignature:
        raise Problem("not_allowed", "This link is incomplete or has expired.") from None


def _admins() -> Any:
    return User.objects.filter(is_superuser=True, is_active=True)


def _keep_an_admin(user: User) -> None:
    if user.is_superuser and not _admins().exclude(pk=user.pk).exists():
        raise Problem("wrong_state", f"`{user.username}` is the only admin. Make another admin first.")


def _take_turn() -> None:
    """Two admins who remove each other at once would otherwise leave none."""
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtext('reach.users'))")
