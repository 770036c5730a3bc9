-- name: tables
select oid::regclass::text from pg_class
where relnamespace::regnamespace::text in ('postbox', 'access', 'creators')
    and relkind in ('r', 'p') and not relispartition
order by 1;

-- name: rare_rows
-- Rows that the demo does not leave behind.
insert into postbox.queues (name, concurrency) values ('stored', 5) on conflict do nothing;
insert into postbox.marks values ('monitored-tag', 'stored') on conflict do nothing;
insert into postbox.alerts values ('mail', 'stored', now()) on conflict do nothing;
insert into postbox.waiters values ('stored', 1, now()) on conflict do nothing;
insert into postbox.cancellations select min(id), min(process) from postbox.history
on conflict do nothing;
