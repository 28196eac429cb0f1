"""A statement is planned once, perhaps while the tables are tiny. That plan must still be right when they are huge."""

import re

import psycopg

from dispatch.console.figures import backlog
from dispatch.store import admission, arrivals, database, pipeline, queue, tasks, transition_sql, watchers

STATEMENTS = {
    "apply": transition_sql.statement(transition_sql.ALL_PARTS),
    "insert": arrivals._INSERT,
    "standing": admission._STANDING,
    "by_seq": tasks._BY_SEQ,
    "by_id": tasks._BY_ID,
    "without_attempts": tasks._WITHOUT_ATTEMPTS,
    "circumstances": queue._CIRCUMSTANCES,
    "heads": queue._HEADS,
    "few": queue._FEW_TASKS,
    "rested": watchers.rested._poll_sql,
    "promote": queue._PROMOTE,
}
FIRST_COLUMNS = "select indexrelid::regclass::text, pg_get_indexdef(indexrelid, 1, true) from pg_index"
GROWING = {f"dispatch_{table}" for table in ("task", "taskstate", "attempt", "ready", "slot", "family")}


def whole_scans(node, first_columns, limited=False):
    """Scans that neither seek into an index nor stop at their first rows."""
    scans = node["Node Type"].endswith("Scan") and node.get("Relation Name") in GROWING
    if scans and not limited and not re.search(rf"\({first_columns[node['Index Name']]} ", node.get("Index Cond", "")):
        yield node["Index Name"]
    for child in node.get("Plans", ()):
        yield from whole_scans(
            child, first_columns, node["Node Type"] == "Limit" or (limited and node["Node Type"] == "LockRows")
        )


def plan(connection, sql):
    text, parameters = pipeline.numbered(sql)
    connection.execute(f"deallocate all; prepare statement as {text}", prepare=False)
    nulls = f"({', '.join(['null'] * len(parameters))})" if parameters else ""
    return connection.execute(f"explain (format json) execute statement{nulls}", prepare=False).fetchone()[0][0]["Plan"]


def faults(url):
    found = {}
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(database._SESSION)
        first_columns = dict(connection.execute(FIRST_COLUMNS).fetchall())
        for name, sql in STATEMENTS.items():
            if tables := sorted(whole_scans(plan(connection, sql), first_columns)):
                found[name] = tables
    return found


def test_no_hot_statement_scans_a_table_that_grows(new_stack, new_agent, name):
    stack = new_stack()
    api = stack.key(admin=True)
    api.register(name, [name], new_agent().url)
    found = {"new": faults(stack.database_url)}
    for count in (0, 1, 30):
        for _ in range(count):
            api.run(name)
        with psycopg.connect(stack.database_url, autocommit=True) as connection:
            connection.execute("vacuum analyze")
        found[count] = faults(stack.database_url)
    assert not any(found.values()), str(found)


def test_a_backlog_in_one_lane_is_not_walked_to_find_the_others(new_stack):
    with psycopg.connect(new_stack(workers=0).database_url, autocommit=True) as connection:
        connection.execute("""
            insert into dispatch_ready (seq, lane, route, size, since)
            select seq, 7, '["held",null,null,null,5,"shop"]', 200, now() from generate_series(1, 100000) seq;
            analyze dispatch_ready
        """)
        connection.execute(database._SESSION)
        for sql in (queue._HEADS, queue._FEW_TASKS, queue._ANY_DUE, queue._WAITING_SINCE, backlog._DUE):
            found = str(plan(connection, sql))
            assert "dispatch_ready_pkey" not in found, sql
            assert "'Sort'" not in found, sql
