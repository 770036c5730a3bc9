-- name: store
select profile_id from creators.replace_links($1, $2, $3) profile_id;

-- name: get
select * from creators.contact_links where id = $1;

-- name: list
select * from creators.contact_links
where ($1::bigint is null or profile_id = $1) and ($2::text is null or state = $2) and id > $3
order by id limit $4;

-- name: review
update creators.contact_links set state = $2, workspace_id = $3 where id = $1 returning *;

-- name: to_discover
select l.id
from creators.contact_links l join creators.profiles p on p.id = l.profile_id
where l.platform = $1
    and l.followed_at is null
    and l.state = 'parsed'
    and l.removed_at is null
    and p.tracked
order by l.id limit $2;

-- name: known_profile
select id from creators.profiles
where platform = $1 and (($2 = 'id' and external_id = $3) or ($2 = 'handle' and handle = $3))
order by refreshed_at desc nulls last limit 1;

-- name: record_followed
update creators.contact_links
set followed_at = postbox.now(), linked_profile_id = $2, problem = $3
where id = $1;
