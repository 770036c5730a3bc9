-- A heading or a repeat is an item too. Skipped items are not part of a run's total.
alter table creators.import_runs add column skipped integer not null default 0;

alter table creators.import_items
    drop constraint import_items_state_check,
    add constraint import_items_state_check
        check (state in ('pending', 'done', 'failed', 'skipped'));

create index on creators.import_items (run_id, row);
