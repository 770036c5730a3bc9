-- name: send
select postbox.try_send($1::bigint, $2::text, $3::text::jsonb, $4::boolean)
