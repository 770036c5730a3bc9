-- name: seed
-- Every profile has "lifestyle", every second one "travel", and eight words of 50,000, drawn by
-- Zipf's law.
with added as (
    insert into creators.profiles (platform, external_id, handle, followers, language, refreshed_at)
    select 'instagram', n::text, 'user' || n, 10 ^ (2 + n % 40 / 10.0), 'en', postbox.now()
    from generate_series((select count(*) + 1 from creators.profiles), $1) n
    returning id, handle
)
insert into creators.profile_keywords (profile_id, keyword, platform)
select distinct id, keyword, 'instagram' from added, lateral (
    values ('*'), ('=' || handle), ('lifestyle'),
        (case when id % 2 = 0 then 'travel' else 'lifestyle' end)
    union all
    select 'word' || floor(50000 ^ (hashint8(id * 8 + draw) / 2::float8 ^ 32 + 0.5))
    from generate_series(0, 7) draw
) words (keyword);
