import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Head",
            fields=[
                ("id", models.SmallIntegerField(primary_key=True, serialize=False)),
                ("number", models.BigIntegerField(default=0)),
                ("last_id", models.BigIntegerField(default=0)),
                ("previous", models.TextField(default="")),
                ("expired_before", models.DateTimeField(null=True)),
                ("signature", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("action", models.TextField(db_collation="C")),
                ("principal", models.TextField(db_collation="C")),
                ("tenant", models.TextField(db_collation="C", null=True)),
                ("capability", models.TextField(db_collation="C", null=True)),
                ("task_seq", models.BigIntegerField(null=True)),
                ("task_id", models.TextField(db_collation="C", null=True)),
                ("trace_id", models.TextField(db_collation="C", null=True)),
                ("agent_id", models.TextField(null=True)),
                ("status", models.TextField(null=True)),
                ("outcome", models.TextField(null=True)),
                ("duration_ms", models.FloatField(null=True)),
                (
                    "fallback_path",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), null=True, size=None),
                ),
                ("summary", models.TextField(null=True)),
                ("detail", models.TextField(null=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("task_seq__isnull", False)),
                        fields=["task_seq"],
                        name="audit_entry_task_seq",
                    ),
                    models.Index(
                        condition=models.Q(("action", "task.accepted"), ("task_seq__isnull", True), _connector="OR"),
                        fields=["task_id"],
                        name="audit_entry_task_id",
                    ),
                    models.Index(
                        condition=models.Q(("action", "task.accepted"), ("task_seq__isnull", True), _connector="OR"),
                        fields=["trace_id"],
                        name="audit_entry_trace_id",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("action__in", ["task.accepted", "attempt.started", "attempt.finished"]), _negated=True
                        ),
                        fields=["action", "id"],
                        name="audit_entry_action",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Seal",
            fields=[
                ("number", models.BigIntegerField(primary_key=True, serialize=False)),
                ("after_id", models.BigIntegerField()),
                ("last_id", models.BigIntegerField(unique=True)),
                ("entries", models.IntegerField()),
                ("oldest_at", models.DateTimeField(db_index=True)),
                ("newest_at", models.DateTimeField(db_index=True)),
                ("terms", django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), size=None)),
                ("digest", models.TextField()),
                ("previous", models.TextField()),
                ("signature", models.TextField()),
            ],
            options={
                "indexes": [django.contrib.postgres.indexes.GinIndex(fields=["terms"], name="audit_seal_terms")],
            },
        ),
    ]
