-- name: load
select postbox.carried_to(id) from unnest($1::bigint[]) with ordinality asked (id, place)
order by place
