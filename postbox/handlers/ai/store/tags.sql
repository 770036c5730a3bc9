-- name: add
insert into creators.tags (name) select distinct name from unnest($1::text[]) name order by name
on conflict (name) do nothing;

-- name: untag
delete from creators.profile_tags where profile_id = any($1::bigint[]);

-- name: tag
insert into creators.profile_tags (profile_id, tag_id)
select distinct p.id, t.id
from unnest($1::bigint[], $2::text[]) wanted (profile_id, name)
join creators.tags t using (name)
join creators.profiles p on p.id = wanted.profile_id;

-- name: chunks
-- Synonyms can only be found within a chunk, so tags of one category go together, and there in
-- spelling order.
with used as (
    select t.id, t.name, t.reviewed_at, mode() within group (order by p.category) as category
    from creators.tags t
    join creators.canonical_tags c on c.canonical_id = t.id
    join creators.profile_tags pt using (tag_id)
    join creators.profiles p on p.id = pt.profile_id
    group by t.id
)
select array_agg(id order by id) as ids
from (select *, (row_number() over (order by category, name) - 1) / $1 as chunk from used) numbered
group by chunk
having count(*) > 1 and bool_or(reviewed_at is null)
order by chunk;

-- name: unmerged
select id, name from creators.tags where id = any($1::bigint[]) and alias_of is null order by name;

-- name: take_turn
select pg_advisory_xact_lock(hashtext('postbox tags'));

-- name: merge
-- Only a tag that is no alias becomes one, and only of a tag outside its own family. So no cycle
-- can form.
with recursive above as (
    select id, alias_of from creators.tags where id = $2
    union
    select t.id, t.alias_of from above join creators.tags t on t.id = above.alias_of
)
update creators.tags set alias_of = $2, model = $3, model_version = $4
where id = $1 and alias_of is null and not kept_apart and $1 not in (select id from above)
returning true;

-- name: mark_reviewed
update creators.tags set reviewed_at = postbox.now() where id = any($1::bigint[]);

-- name: unmerge
update creators.tags
set alias_of = null, kept_apart = true
where name = $1 and alias_of is not null
returning true;

-- name: aliases
select t.name, target.name as alias_of, t.model, t.model_version
from creators.tags t join creators.tags target on target.id = t.alias_of
order by target.name, t.name;
