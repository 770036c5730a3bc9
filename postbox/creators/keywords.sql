-- name: texts
select id, platform, handle, title, description, concat_ws(
    ' ', (select array_to_string(keywords, ' ') from creators.profile_insights where profile_id = p.id), declared_keywords
)
from creators.profiles p where id = any($1::bigint[]);

-- name: replace
with wanted as (
    select * from unnest($1::bigint[], $2::text[], $3::text[]) as w(profile_id, keyword, platform)
), dropped as (
    delete from creators.profile_keywords
    where profile_id = any($1::bigint[]) and (profile_id, keyword) not in (select profile_id, keyword from wanted)
)
insert into creators.profile_keywords (profile_id, keyword, platform) select * from wanted
on conflict do nothing;

-- name: counts
-- If the nth smallest of a keyword's evenly spread draws is d, it has about (n - 1) / d rows.
select own.keyword, sum(case when sample.size < $2 then sample.size else (sample.size - 1) / sample.reach end)::float8
from creators.profile_keywords own
cross join unnest(array['youtube', 'instagram']) as p(platform)
cross join lateral (
    select count(*) as size, max(draw) as reach from (
        select draw from creators.profile_keywords where keyword = own.keyword and platform = p.platform
        order by draw limit $2
    ) first_rows
) sample
where own.profile_id = $1
group by own.keyword;

-- name: similar
select profile_id
from unnest($1::text[], $2::float8[]) as own(keyword, weight)
cross join lateral (
    select profile_id from creators.profile_keywords where keyword = own.keyword and platform = $3
    order by draw limit $4
) sample
group by profile_id
order by sum(weight) desc, profile_id
limit $5;
