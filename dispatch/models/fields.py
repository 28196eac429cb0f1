"""Column types that Django lacks."""

import base64
import functools
from typing import Any

import msgspec
from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.crypto import salted_hmac


class NameField(models.TextField):
    """An identifier. It compares bytewise, which is faster to index and the same under every locale."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"db_collation": "C", **kwargs})


def names() -> "ArrayField[list[str], list[str]]":
    return ArrayField(models.TextField(), default=list)


class DocumentField(models.Field):
    """JSON kept as text: `jsonb` would reorder a schema's properties and refuse a NUL."""

    def db_type(self, connection: Any) -> str:
        return "text"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else msgspec.json.decode(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()


class SecretField(DocumentField):
    """A JSON value, encrypted under a key derived from `REACH_SECRET_KEY`."""

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else msgspec.json.decode(_cipher().decrypt(value))

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else _cipher().encrypt(msgspec.json.encode(value)).decode()


@functools.cache
def _cipher() -> MultiFernet:
    secrets = settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS
    keys = (salted_hmac("reach.secrets", "", secret=secret, algorithm="sha256").digest() for secret in secrets)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
