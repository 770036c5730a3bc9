-- An error without what differs from job to job: its first line, with # for each number or hash but a status code.
create or replace function postbox.cause(_error text) returns text language sql immutable parallel safe as $$
    select regexp_replace(
        left(split_part(coalesce(_error, ''), chr(10), 1), 200) collate "C",
        '(?<!HTTP |status |answered )\m[0-9a-f]*[0-9][0-9a-f]*(?:-[0-9a-f]{4,})*', '#', 'g')
$$;
