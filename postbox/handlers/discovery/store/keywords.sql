-- name: texts
select id, platform, handle, title, description, concat_ws(
    ' ',
    (select array_to_string(keywords, ' ') from creators.profile_insights where profile_id = p.id),
    declared_keywords
)
from (
    select distinct unnest((select $1::bigint[]))
) as asked(profile)  -- of hidden length, so that one plan serves all
cross join lateral (select * from creators.profiles where id = asked.profile offset 0) p;

-- name: replace
select creators.replace_keywords($1, $2, $3);

-- name: counts
-- If the nth smallest of a keyword's evenly spread draws is d, it has about (n - 1) / d rows.
select own.keyword,
    sum(
        case when sample.size < $2 then sample.size else (sample.size - 1) / sample.reach end
    )::float8
from creators.profile_keywords own
cross join unnest($3::text[]) as p(platform)
cross join lateral (
    select count(*) as size, max(draw) as reach from (
        select draw
        from creators.profile_keywords
        where keyword = own.keyword and platform = p.platform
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
