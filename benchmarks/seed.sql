-- A day of tasks. `plan` says what became of each; the other statements write what the service would have written.
-- Capability c is offered by the agents c, c + 50, c + 100 and so on; low numbers are the busiest.
create temporary table plan on commit drop as
select n, seq, status, reason, capability, created_at, took, attempts, root,
    'agent-' || (c + 50 * (n / 7 %% 10)) as agent_id,
    'team-' || c %% 20 as principal,
    case when n %% 3 = 0 then 'agent-' || n %% 97 else 'team-' || c %% 20 end as source,
    overlay(md5('task' || n) placing lpad(to_hex(n), 8, '0') from 1)::uuid::text as task_id,
    overlay(md5('task' || root) placing lpad(to_hex(root), 8, '0') from 1)::uuid::text as root_id,
    md5('trace' || root) as trace_id,
    created_at + attempts * (took + 5) * interval '1 ms' + greatest(attempts - 1, 0) * interval '0.6 s' as ended_at
from (
    select n, nextval('dispatch_task_seq_seq') as seq, random() as luck, floor(50 * random() ^ 2)::int as c,
        20 + 3000 * random() ^ 6 as took, case when n <= 2000 then 1 else n - (n - 1) %% 4 end as root,
        now() - interval '20 s' - interval '1 day' * (1 - n::float8 / %(total)s) as created_at,
        n > %(total)s - %(waiting)s as waits,
        n::bigint * %(parked)s / (%(total)s - %(waiting)s) > (n - 1)::bigint * %(parked)s / (%(total)s - %(waiting)s) as parks
    from generate_series(1, %(total)s) n
) dice, lateral (
    select case when waits then 'pending' when parks then 'manual' when luck < 0.02 then 'failed'
                when luck < 0.021 then 'cancelled' else 'succeeded' end as status
) fate, lateral (
    select case status when 'failed' then 'rejected' when 'cancelled' then 'cancelled' when 'manual' then
        case when luck < 0.5 then 'no_agent' when luck < 0.85 then 'attempts_exhausted'
             when luck < 0.95 then 'outcome_unknown' else 'needs_approval' end end as reason
) why, lateral (
    select case when waits then 'report.build' when reason = 'no_agent' then 'contract.review' else 'work.' || c end as capability,
        case when waits or reason in ('no_agent', 'needs_approval', 'cancelled') then 0
             when reason = 'attempts_exhausted' then 3 when reason is null and luck > 0.95 then 2 else 1 end as attempts
) course;

insert into dispatch_task (
    seq, task_id, principal, source, target_capability, payload, skills, priority, business_key, fingerprint, trace_id,
    parent_task_id, root_task_id, depth, path, created_at
)
select seq, task_id, principal, source, capability,
    format('{"order":%%s,"customer":"c-%%s","text":"The parcel has not arrived; its tracking number is %%s."}', n, n %% 9973, trace_id),
    '{}', 5, case when n %% 5 = 0 then 'order-' || n end, md5(task_id)::uuid, trace_id,
    nullif(root_id, task_id), nullif(root_id, task_id), (n <> root)::int,
    case when n = root then '{}' else array[source] end, created_at
from plan;

insert into dispatch_taskstate (
    seq, revision, status, reason, capability, since, agent_id, attempt_count, retry_count, spent, tried, fallback_path,
    effect_possible, pinned_agent, auto_resumed, result, error, finished_at
)
select seq, 2 * attempts, status, reason, capability, ended_at, case when attempts > 0 then agent_id end, attempts,
    greatest(attempts - 1, 0), attempts, '{}', '{}', reason is not distinct from 'outcome_unknown',
    case reason when 'outcome_unknown' then agent_id end, reason is not distinct from 'attempts_exhausted',
    case status when 'succeeded' then format('{"ticket":"T-%%s","confidence":0.93}', n) end,
    case when attempts > 0 and status <> 'succeeded' then 'The order system did not answer in time.' end,
    case when status not in ('pending', 'manual') then ended_at end
from plan;

insert into dispatch_ready (seq, lane, route, size, since)
select seq, (%(lanes)s::jsonb -> principal ->> 0)::bigint, %(lanes)s::jsonb -> principal ->> 1, 130, created_at
from plan where status = 'pending';

create temporary view tries as
select plan.*, number, started_at, started_at + took * interval '1 ms' as finished_at,
    case when number < attempts or reason = 'attempts_exhausted' then 'errored'
         when reason = 'outcome_unknown' then 'unknown' else coalesce(reason, status) end as outcome
from plan, generate_series(1, attempts) number, lateral (
    select created_at + (5 + (number - 1) * (took + 605)) * interval '1 ms' as started_at
) start;

insert into dispatch_attempt (
    seq, number, attempt_id, agent_id, owner, capability, side_effect, idempotent, started_at, start_before, finished_at,
    outcome, agent_status, error, candidates
)
select seq, number, md5(task_id || number)::uuid, agent_id, 'fleet', capability, outcome = 'unknown', false, started_at,
    started_at + interval '30 s', finished_at, outcome,
    case outcome when 'succeeded' then 200 when 'rejected' then 422 else 500 end,
    case when outcome <> 'succeeded' then 'The order system did not answer in time.' end,
    format('[["%%s",1,10,0.1,0,50,16,27,0],["agent-%%s",1,10,0.4,0,50,16,18,0],["agent-%%s",1,0,0.2,0.3,50,10,24,-9]]',
           agent_id, n %% 499, n %% 487)
from tries;

insert into audit_entry (
    at, action, principal, capability, task_seq, task_id, trace_id, agent_id, status, outcome, duration_ms, summary, detail
)
select at, action, principal, capability, seq, task_id, trace_id, agent_id, status, outcome, took, summary, detail from (
    select created_at as at, 'task.accepted' as action, principal, capability, seq, task_id, trace_id, null as agent_id,
        case reason when 'needs_approval' then 'manual' else 'pending' end as status, null as outcome,
        null::float8 as took, format('{"order": %%s, "customer": "c-%%s"}', n, n %% 9973) as summary, null as detail
    from plan
    union all
    select started_at, 'attempt.started', principal, capability, seq, task_id, trace_id, agent_id, 'running', null, null, null, null
    from tries
    union all
    select finished_at, 'attempt.finished', principal, capability, seq, task_id, trace_id, agent_id,
        case when number < attempts then 'retry' else status end, outcome, took, null,
        case when number < attempts then json_build_object('reason', 'backoff', 'until', finished_at + interval '0.59 s')::text
             when reason is not null then json_build_object('reason', reason)::text end
    from tries
    union all
    select ended_at + interval '1 ms', 'task.' || reason, principal, capability, seq, task_id, trace_id, null, status, null, null, null,
        json_build_object('reason', reason)::text
    from plan where reason in ('no_agent', 'cancelled')
) entries order by at;

create temporary table counts on commit drop as
select metric, floor(date_part('epoch', created_at) / 10)::bigint * 10 as second, subject, detail, sum(value) as value
from plan, lateral (values
    ('submitted', capability, '', 1), ('calls', capability, source, 1),
    (case status when 'manual' then 'parked' when 'pending' then null else 'finished' end,
     capability, case status when 'manual' then reason else status end, 1),
    ('retries', capability, '', attempts - 1),
    ('latency_ms', capability, '', took * (status = 'succeeded')::int),
    ('latency', capability, (%(bounds)s::float8[])[width_bucket(took, %(bounds)s::float8[]) + 1]::text, (status = 'succeeded')::int)
) counted(metric, subject, detail, value)
where metric is not null and value > 0 group by 1, 2, 3, 4
union all
select metric, floor(date_part('epoch', created_at) / 10)::bigint * 10, subject, outcome, count(*)
from tries, lateral (values ('attempts', capability), ('agent_attempts', agent_id)) counted(metric, subject)
group by 1, 2, 3, 4;

insert into dispatch_tally (span, metric, at, subject, detail, value)
select span, metric, to_timestamp(case span when 0 then 0 else second - second %% span end),
    case when by_subject then subject else '' end, detail, sum(value)
from counts, (values (10, false), (300, false), (0, false), (60, true), (0, true)) spans(span, by_subject)
group by 1, 2, 3, 4, 5 order by 3
on conflict do nothing;

drop view tries
