from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now

from dispatch.models.fields import DocumentField


class BulkJob(models.Model):
    """One action on many tasks."""

    action = models.TextField()
    actor = models.TextField()
    note = models.TextField()
    filter = DocumentField()
    arguments = models.TextField()  # JSON text, so that a `result` stays as it was sent
    status = models.TextField(default="running")  # then "finished" or "stopped"
    total = models.IntegerField(default=0)
    done = models.IntegerField(default=0)
    skips = DocumentField(default=dict)  # by problem code: `count`, the first `detail`, and some `task_ids`
    created_at = models.DateTimeField(db_default=Now())
    prompted_at = models.DateTimeField(db_default=Now())  # when an RQ job was last sent for it
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = (models.Index(fields=["prompted_at"], name="bulk_running", condition=Q(status="running")),)

    @property
    def skipped(self) -> int:
        return sum(skip["count"] for skip in self.skips.values())

    @property
    def handled(self) -> int:
        return self.done + self.skipped


class BulkChunk(models.Model):
    """Some of the tasks that matched when the job started. The row goes once they are handled."""

    job = models.ForeignKey(BulkJob, models.CASCADE, related_name="chunks", db_index=False)
    number = models.IntegerField()
    seqs = ArrayField(models.BigIntegerField())
    revisions = ArrayField(models.IntegerField())

    class Meta:
        constraints = (models.UniqueConstraint(fields=["job", "number"], name="bulk_chunk_once"),)
