-- name: empty
-- Not truncate, which would wait for a test's own open transaction.
do $$
declare
    _schema oid := (select relnamespace from pg_class where oid = 'postbox.live'::regclass);
    _table regclass;
begin
    set local lock_timeout = '10s';
    for _table in
        select oid from pg_class
        where relnamespace = _schema and relkind in ('r', 'p') and not relispartition
            and relname not in ('migrations', 'functions', 'installation', 'history_parts')
    loop
        execute format('delete from %s', _table);
    end loop;
end $$
