-- The public ways to queue jobs from any language.

-- Queues a job for each of `args`, and returns their ids.
create or replace function postbox.dispatch_many(
    name text, args jsonb[],
    queue text default null, priority int default null, delay interval default null
) returns bigint[] language plpgsql as $$
declare
    _spec postbox.kinds;
    _args jsonb;
    _line text;
    _lines text[] := '{}';
    _route jsonb;
begin
    if coalesce(length(name), 0) not between 1 and 200
        or length(queue) not between 1 and 200
        or concat(name, queue) ~ '[[:cntrl:]]'
    then
        raise invalid_parameter_value
        using message = 'a job or queue name must have 1 to 200 printable characters';
    end if;
    select * into _spec from postbox.kinds k where k.name = dispatch_many.name;
    foreach _args in array coalesce(args, '{}') loop
        if jsonb_typeof(_args) is distinct from 'object' then
            raise invalid_parameter_value using message = 'job arguments must be a JSON object';
        elsif _args @? 'strict $.**{65}' then
            raise program_limit_exceeded using message = 'job arguments are limited to 64 levels';
        end if;
        _line := coalesce(_spec.defaults, '{}') || _args;
        if octet_length(_line) > 1048576 then
            raise program_limit_exceeded using message = 'job arguments are limited to 1 MiB';
        end if;
        _lines := array_append(_lines, _line);
    end loop;
    if cardinality(_lines) = 0 then
        return '{}';
    end if;

    _route := coalesce(
        _spec.route, jsonb_build_object('name', name, 'queue', 'default', 'priority', 0));
    _route := _route || jsonb_strip_nulls(jsonb_build_object('queue', queue, 'priority', priority));
    if _route ?| '{unique_ignores, limit_ignores, turn_ignores, tags}' then
        return postbox.enqueue_routed(
            jsonb_build_array(_route), array_fill(1, array[cardinality(_lines)]), _lines,
            postbox.now() + greatest(delay, interval '0'));
    end if;
    return postbox.enqueue_plain(
        _route ->> 'name', _route ->> 'queue', (_route ->> 'priority')::int, null,
        greatest(extract(epoch from delay), 0), null, array_to_string(_lines, E'\n'));
end $$;

create or replace function postbox.dispatch(
    name text, args jsonb default '{}',
    queue text default null, priority int default null, delay interval default null
) returns bigint language sql as $$
    select (postbox.dispatch_many(name, array[args], queue, priority, delay))[1]
$$;
