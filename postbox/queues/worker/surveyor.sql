-- name: survey
select now, head.* from postbox.deliver_wakeups() cross join postbox.now() now
left join postbox.track_heads() head on head.queue in (select unnest($1::text[]))
