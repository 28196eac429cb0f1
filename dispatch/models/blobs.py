from django.db import models
from django.utils import timezone

from dispatch.models.fields import NameField


class Blob(models.Model):
    blob_id = NameField(primary_key=True)
    owner = NameField()
    content_type = models.TextField()
    content = models.BinaryField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)


class BlobGrant(models.Model):
    """The task refers to the blob, so its source and its agents may read it."""

    pk = models.CompositePrimaryKey("blob_id", "seq")
    blob_id = NameField()
    seq = models.BigIntegerField(db_index=True)
