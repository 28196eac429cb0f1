"""Values too large for a payload or a context, passed by id."""

import re

import psycopg
from django.db import connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.crypto import salted_hmac

from audit.recording import record
from dispatch.models import Attempt, Blob, BlobGrant, Principal, Task
from dispatch.rules.problems import Problem
from dispatch.store.index import index
from dispatch.store.loop import in_thread

_ID = re.compile(rb"blob_[0-9a-f]{32}")
# In binary: the ORM would send the content as hex text, and copy that twice.
_STORE = """
    insert into dispatch_blob (blob_id, owner, content_type, content, created_at) values (%s, %s, %s, %b, now())
    on conflict (blob_id) do update set created_at = now()
"""


@transaction.atomic
def upload(principal: Principal, content: bytes, content_type: str) -> str:
    """The same content gets the same id, so that a request which names it can be repeated."""
    if not (principal.admin or principal.call or principal.serve):
        raise Problem("not_allowed", f"`{principal.name}` may call and serve nothing, so it may not upload blobs.")
    blob_id = "blob_" + salted_hmac(f"reach.blob.{principal.name}", content, algorithm="sha256").hexdigest()[:32]
    with psycopg.Cursor(connection.connection) as cursor, connection.wrap_database_errors:
        cursor.execute(_STORE, (blob_id, principal.name, content_type, content))
    record("blob.uploaded", principal.name, tenant=principal.tenant, detail={"id": blob_id, "size": len(content)})
    return blob_id


def download(principal: Principal, blob_id: str) -> Blob:
    if (blob := _readable(principal).filter(pk=blob_id).first()) is None:
        raise Problem("not_found", "No such blob is yours, or named in a task that you sent or serve.")
    return blob


async def readable_in(principal: Principal, sent: bytes) -> list[str]:
    """The blobs that a request names and its sender may read: naming a stranger's blob grants nothing."""
    if not (named := {blob_id.decode() for blob_id in _ID.findall(sent)}):
        return []
    return await in_thread(lambda: list(_readable(principal).filter(pk__in=named).values_list("pk", flat=True)))


async def share_result(owner: str | None, seq: int, result: str | None) -> None:
    """Lets a task's source read the blobs that its result names. Call it before the result is stored."""
    if result and "blob_" in result and (principal := index.principals.get(owner or "")):
        grants = [BlobGrant(blob_id=blob_id, seq=seq) for blob_id in await readable_in(principal, result.encode())]
        await in_thread(lambda: BlobGrant.objects.bulk_create(grants, ignore_conflicts=True))


def _readable(principal: Principal) -> QuerySet[Blob]:
    if principal.admin:
        return Blob.objects.all()
    served = Attempt.objects.filter(task=OuterRef("seq"), owner=principal.name)
    sent = Task.objects.filter(seq=OuterRef("seq"), principal=principal.name)
    granted = BlobGrant.objects.filter(Exists(served) | Exists(sent), blob_id=OuterRef("pk"))
    return Blob.objects.filter(Q(owner=principal.name) | Exists(granted))
