-- name: plain
select postbox.enqueue_plain(
    $1::text, $2::text, $3::int, $4::text[], $5::float8, $6::timestamptz, $7::text)

-- name: bare
select postbox.enqueue_plain($1::text, $2::text, $3::int, null, 0, null, $4::text)

-- name: planned
select postbox.enqueue($1::text::jsonb, $2::text)

-- name: added
select postbox.note_addition($3::bigint, $1::text::jsonb, $2::text)
