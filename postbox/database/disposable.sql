-- name: is_disposable
select current_database(),
    current_database() ~* '(^|[^a-z])test(s|ing)?($|[^a-z])'
        or current_setting('postbox.disposable', true) is not distinct from 'on';
