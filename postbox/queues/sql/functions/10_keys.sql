-- Lanes, unique keys and limit keys.
--
-- Lock order, everywhere: a process's advisory lock; limits by name; running jobs; root flows by
-- id; jobs that have not started. What still deadlocks is retried.
--
-- A queue's statistics are wrong most of the time, so the entry points pin the planner to indexes.
-- For the same reason a join on ids is written `between`: that leaves it only the index lookup.

-- A lane holds the jobs of one queue and name. Keyed jobs, and jobs suspected of crashes, get
-- lanes of their own.
create or replace function postbox.lane(
    _queue text, _name text, _keyed boolean, _crashes int default 0
) returns bigint language sql immutable as $$
    select hashtextextended(
        _queue || chr(31) || _name,
        _keyed::int + case when _crashes >= 2 then 2 * least(_crashes, 4) else 0 end)
$$;

-- JSON text in which 5.0 reads as 5, since not every producer can tell them apart.
create or replace function postbox.key_text(_value jsonb)
returns text language plpgsql immutable as $$
declare
    _text text := _value;
begin
    if _text not like '%.0%' then
        return _text;
    end if;
    return regexp_replace(_text, '("(?:[^"\\]|\\.)*")|\.0+(?!\d)', '\1', 'g');
end $$;

-- Keys are made from the arguments without those in _ignored. A null list means no key.
create or replace function postbox.unique_key(_name text, _args text, _ignored text[])
returns bytea language sql stable as $$
    select case when _ignored is not null then
        substr(
            sha256(convert_to(_name || postbox.key_text(_args::jsonb - _ignored), 'utf8')), 1, 16)
    end
$$;

create or replace function postbox.limit_key(_args text, _ignored text[])
returns text language sql immutable as $$
    select case when _ignored is not null then
        md5(postbox.key_text(jsonb_path_query_array(_args::jsonb - _ignored, '$.*')))
    end
$$;

create or replace function postbox.free_expired_keys(_keys bytea[], _now timestamptz)
returns void language plpgsql as $$
begin
    update postbox.live set unique_key = null
    where unique_key = any(_keys) and unique_until <= _now;
end $$;

-- Gives keys to jobs that were queued before their name had a keyed limit.
create or replace function postbox.add_keys(_lane bigint, _ignored text[])
returns void language sql as $$
    update postbox.live
    set limit_key = postbox.limit_key(args, _ignored),
        lane = postbox.lane(queue, name, true, crashes)
    where ctid = any(array(
        select ctid from postbox.live
        where lane = _lane and process is null
        limit 5000 for update skip locked))
$$;
