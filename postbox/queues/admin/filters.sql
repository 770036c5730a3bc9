-- name: mentions
-- Folding case by the C collation is several times faster, but knows only ASCII letters.
(strpos(lower((name || ' ' || case
    when name = any((select array_agg(k.name) from postbox.kinds k where k.secret <> '{}')::text[])
    then (args - (select k.secret from postbox.kinds k where k.name = j.name))::text
    else args_text end || ' ' || coalesce(error, '')) collate "C"), (select lower($::text collate "C"))) > 0)

-- name: has_argument
(args ->> ($::text[])[1] = ($::text[])[2]
    and not exists (select from postbox.kinds k where k.name = j.name and ($::text[])[1] = any(k.secret)))

-- name: silenced
(state = 'succeeded' and (
    name = any(array(select value from postbox.marks where kind = 'silenced-name'))
    or tags is not null and tags && array(select value from postbox.marks where kind = 'silenced-tag'))) = $::boolean
