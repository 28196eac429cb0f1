"""The single-row tables' rows, the triggers that feed the in-process index, and storage settings."""

from django.db import migrations

MIRRORED = {  # table: the kind of change, and the column that is its key
    "dispatch_routing": ("routing", "id"),
    "dispatch_principal": ("principal", "name"),
    "dispatch_apikey": ("key", "digest"),
    "dispatch_capability": ("capability", "name"),
    "dispatch_agent": ("agent", "agent_id"),
    "dispatch_instance": ("instance", "agent_id"),
    "dispatch_trackrecord": ("standing", "agent_id"),
    "dispatch_familiarity": ("familiarity", "agent_id"),
}
TRIGGER = """
    create function {table}_changed() returns trigger language plpgsql as $$
    begin
        insert into dispatch_indexchange (xid, kind, key)
        values (pg_current_xact_id()::text::bigint, '{kind}', coalesce(new.{column}, old.{column}));
        return null;
    end $$;
    create trigger changed after insert or update or delete on {table} for each row execute function {table}_changed();
"""


# The default, pglz, takes longer than all the rest of a large task.
FAST_COMPRESSION = """
    do $$ begin
        alter table dispatch_task alter payload set compression lz4, alter context set compression lz4;
        alter table dispatch_taskstate alter result set compression lz4;
        alter table dispatch_blob alter content set compression lz4;
    exception when feature_not_supported then null;
    end $$
"""

# Analysing these at the default target takes a core for half a second, and no plan needs the detail.
SMALL_SAMPLES = """
    do $$ declare field record; begin
        for field in
            select attrelid::regclass as owner, attname from pg_attribute where attnum > 0 and not attisdropped
            and attrelid = any('{
                dispatch_task, dispatch_taskstate, dispatch_attempt, dispatch_ready, dispatch_tally, audit_entry
            }'::regclass[])
        loop
            execute format('alter table %s alter %I set statistics 10', field.owner, field.attname);
        end loop;
    end $$
"""


class Migration(migrations.Migration):
    dependencies = (("dispatch", "0001_initial"), ("audit", "0001_initial"))
    operations = (
        migrations.RunSQL(
            [
                "insert into dispatch_routing (id, overrides, revision) values (1, '{}', 0)",
                "insert into dispatch_pulse (id) values (1)",
                *(TRIGGER.format(table=table, kind=kind, column=key) for table, (kind, key) in MIRRORED.items()),
                # Truncating takes a lock that would stall claiming.
                "alter table dispatch_ready set (vacuum_truncate = off)",
                "alter table dispatch_slot set (vacuum_truncate = off)",
                FAST_COMPRESSION,
                SMALL_SAMPLES,
                "alter table dispatch_tally set (fillfactor = 60)",
                "alter table dispatch_instance set (fillfactor = 50)",
            ]
        ),
    )
