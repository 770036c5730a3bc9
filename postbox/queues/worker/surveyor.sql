-- name: survey
select now, head.*, changed from postbox.deliver_wakeups() cross join postbox.now() now
cross join postbox.has_changed_lines() changed
left join postbox.track_heads() head on head.queue in (select unnest($1::text[]))

-- name: give_turns
select postbox.give_turns()
