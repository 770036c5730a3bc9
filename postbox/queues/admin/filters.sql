-- name: secrets_unknown
-- Queued from SQL, under a name that no worker has recorded. Python writes JSON without the spaces
-- that PostgreSQL adds, and records a job's secrets as it dispatches.
case when place <> 'history' and j.name <> all(array(select known.name from postbox.kinds known))
    then args_text = args::text else false end

-- name: mentions
-- $1 and $2 are the text's expression and clue.
-- Jobs with secrets skip the clue, whose timing could reveal one.
-- The C collation folds case fastest, though only that of ASCII letters.
-- A worker records a name before it runs it, so history's names are matched once, not by row.
case
    when name = any((select array_agg(k.name) from postbox.kinds k where k.secret <> '{}')::text[])
    then concat_ws(
        chr(10), name, args - (select k.secret from postbox.kinds k where k.name = j.name), error
    ) ~ $1::text
    when {secrets_unknown} then concat_ws(chr(10), name, error) ~ $1::text
    else strpos({args}, $2::text) > 0 and args_text ~ $1
        or error is not null and strpos(lower(error collate "C"), $2) > 0 and error ~ $1
        or case place
            when 'history' then name = any(
                (select array_agg(k.name) from postbox.kinds k where k.name ~ $1)::text[])
            else strpos(lower(name collate "C"), $2) > 0 and name ~ $1 end
end

-- name: has_argument
-- Argument $1 has the value $2. The JSON is only parsed where its text holds $3.
case
    when name = any(
        (select array_agg(k.name) from postbox.kinds k where $1::text = any(k.secret))::text[])
    then false
    when {secrets_unknown} then false
    when strpos(args_text, $3::text) > 0 then args ->> $1 = $2::text
end

-- name: silenced
(state = 'succeeded' and (
    name = any(array(select value from postbox.marks where kind = 'silenced-name'))
    or tags is not null
        and tags && array(select value from postbox.marks where kind = 'silenced-tag')
)) = $1::boolean
