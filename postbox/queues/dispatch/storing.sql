-- name: give_turns
-- Giving turns may cancel jobs, so a role that only dispatches leaves it to the workers.
select postbox.give_turns() where has_table_privilege('postbox.stopped', 'insert')
