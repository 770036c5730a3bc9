-- Context that hooks carry from a dispatch to its runs.

-- Queues a plan without flows, with its context. A duplicate leaves its holder's context alone,
-- unless it has replaced the holder's arguments too.
create or replace function postbox.enqueue_carrying(
    _plan jsonb, _route_of int[], _lines text[], _ready_at timestamptz
) returns bigint[] language plpgsql as $$
declare
    _own bigint[] := postbox.new_ids(cardinality(_lines));
    _ids bigint[] := postbox.enqueue_routed(
        _plan -> 'routes', _route_of, _lines, _ready_at, _ids => _own);
begin
    perform postbox.carry(_plan, array(
        select distinct id from unnest(_ids, _own, _route_of) job (id, own, route)
        where id = own or _plan -> 'routes' -> (route - 1) ? 'debounce'));
    return _ids;
end $$;

create or replace function postbox.carry(_plan jsonb, _ids bigint[])
returns void language plpgsql as $$
begin
    insert into postbox.carried (id, context) select unnest(_ids), _plan -> 'carried';
end $$;

-- A job's own context, or else that of the nearest flow around it that has one.
create or replace function postbox.carried_to(_job bigint) returns jsonb language plpgsql stable
set enable_seqscan = off set jit = off as $$
declare
    _id bigint := _job;
    _context jsonb;
begin
    while _id is not null loop
        select context into _context from postbox.carried where id = _id
        order by number desc limit 1;
        exit when found;
        _id := coalesce(
            (select flow from postbox.live where id = _id),
            (select parent from postbox.flows where id = _id),
            (select flow from postbox.stopped where id = _id));
    end loop;
    return _context;
end $$;

-- Keeps the context of all that may run again.
create or replace function postbox.forget_carried() returns void language sql as $$
    delete from postbox.carried c
    where not exists (select from postbox.live where id = c.id)
        and not exists (select from postbox.stopped where id = c.id)
        and not exists (select from postbox.flows where id = c.id)
$$;
