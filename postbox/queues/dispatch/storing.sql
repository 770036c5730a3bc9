-- name: give_turns
select postbox.give_turns()
