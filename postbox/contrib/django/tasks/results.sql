-- name: job
select j.id, j.name, j.queue, j.priority, j.state, j.args_text, j.result, j.attempts, j.process,
    coalesce(j.error, j.state) as error, j.created_at, j.started_at, j.finished_at,
    least(e.started_at, j.started_at) as first_started_at,
    coalesce(e.errors, '{}') as errors, coalesce(e.tracebacks, '{}') as tracebacks
from postbox.job_details j, lateral (
    select min(started_at) as started_at,
        array_agg(error order by at) as errors, array_agg(traceback order by at) as tracebacks
    from postbox.errors where job = j.id
) e
where j.id = %s
