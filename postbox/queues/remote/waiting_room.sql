-- name: any_due
select exists (
    select from unnest($1::text[], $2::text[]) k (queue, name), lateral (
        select from postbox.live j
        where lane = postbox.lane(k.queue, k.name, false) and process is null
            and ready_at <= (select postbox.now()) limit 1) due
    where not exists (select from postbox.queues q where q.name = k.queue and paused)
) or exists (select from postbox.processes where remote and expires_at < (select postbox.now()))
