-- name: unanswered
select i.profile_id, i.input
from creators.ai_inputs i
where i.task = $1 and i.profile_id = any($3::bigint[]) and not exists (
    select from creators.ai_answers a
    where a.profile_id = i.profile_id and a.task = $1 and a.error is null
        and a.text_hash = encode(sha256(convert_to($2 || i.input, 'UTF8')), 'hex')
)
order by i.profile_id;

-- name: due
select i.profile_id
from creators.ai_inputs i
join creators.profiles p on p.id = i.profile_id
left join creators.ai_answers a on a.profile_id = i.profile_id and a.task = $1
where i.task = $1 and p.active and (
    a.text_hash is distinct from encode(sha256(convert_to($2 || i.input, 'UTF8')), 'hex')
    or a.error is not null and a.answered_at < (select postbox.now()) - $4::interval
)
order by p.followers desc nulls last, p.id
limit $3;

-- name: record
-- A failure leaves the earlier answer in place, and so also its model.
insert into creators.ai_answers as a (profile_id, task, text_hash, model, model_version, error)
select p.id, $1, asked.text_hash, $4, $5, $6
from unnest($2::bigint[], $3::text[]) asked (profile_id, text_hash)
join creators.profiles p on p.id = asked.profile_id
on conflict (profile_id, task) do update
set text_hash = excluded.text_hash, error = excluded.error, answered_at = excluded.answered_at,
    model = coalesce(excluded.model, a.model),
    model_version = case
        when excluded.error is null then excluded.model_version
        else a.model_version
    end;

-- name: lock_profiles
select from creators.profiles where id = any($1::bigint[]) order by id for no key update;

-- name: store_detection
with found as (
    update creators.profiles p set language = nullif(a.language, 'und'), category = a.category
    from jsonb_to_recordset($1) a (
        id bigint, language text, country text, category text, keywords text[], summary text,
        confidence real
    )
    where p.id = a.id
    returning a.*
), outdated as (
    delete from creators.ai_answers a using found f, creators.profile_insights i
    where a.profile_id = f.id
        and a.task <> 'detection'
        and i.profile_id = f.id
        and i.summary <> f.summary
)
insert into creators.profile_insights as i (profile_id, country, keywords, summary, confidence)
select id, country, keywords, summary, confidence from found
on conflict (profile_id) do update
set country = excluded.country, keywords = excluded.keywords, summary = excluded.summary,
    confidence = excluded.confidence,
    quality = case when i.summary = excluded.summary then i.quality end,
    translations = case when i.summary = excluded.summary then i.translations else '{}' end;

-- name: store_quality
update creators.profile_insights set quality = a.quality
from jsonb_to_recordset($1) a (id bigint, quality smallint) where profile_id = a.id;

-- name: store_translation
update creators.profile_insights set translations = a.translations
from jsonb_to_recordset($1) a (id bigint, translations jsonb) where profile_id = a.id;

-- name: of_profile
select to_json(insights) from (
    select p.language, p.category, i.country, i.keywords, i.summary, i.confidence, i.quality,
        i.translations,
        array(
            select distinct c.name
            from creators.profile_tags t
            join creators.canonical_tags c using (tag_id)
            where t.profile_id = p.id order by c.name
        ) as tags,
        array(
            select a from creators.ai_answers a where a.profile_id = p.id order by a.task
        ) as answers
    from creators.profiles p left join creators.profile_insights i on i.profile_id = p.id
    where p.id = $1
) insights;
