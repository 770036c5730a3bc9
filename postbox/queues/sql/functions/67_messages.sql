-- Messages to jobs.

-- Stores a message, or says why not: `cause` is unknown, ended or limit. The caller wakes the job.
create or replace function postbox.store_message(
    _job bigint, _topic text, _body jsonb, out cause text, out refusal text
) language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    _most_unread constant int := 10000;
    _state text;
begin
    if not exists (select from postbox.live where id = _job and completed_at is null) then
        select state into _state from postbox.job_details where id = _job;
        if not found then
            cause := 'unknown';
            refusal := format('There is no job %s.', _job);
            return;
        elsif _state in ('succeeded', 'failed', 'cancelled') then
            cause := 'ended';
            refusal := format('Job %s has ended: its state is %s.', _job, _state);
            return;
        end if;
    end if;
    if (select count(*) from postbox.messages where job = _job) >= _most_unread then
        cause := 'limit';
        refusal := format('Job %s has 10,000 unread messages, which is the limit.', _job);
        return;
    end if;
    insert into postbox.messages (job, sent_at, topic, body)
    values (_job, postbox.now(), _topic, _body);
end $$;

-- Returns 'sent', or a refusal behind its cause. A user's transaction must not lock the job.
create or replace function postbox.try_send(
    _job bigint, _topic text, _body jsonb, _may_lock boolean
) returns text language plpgsql as $$
declare
    _stored record := postbox.store_message(_job, _topic, _body);
begin
    if _stored.cause is not null then
        return _stored.cause || ' ' || _stored.refusal;
    elsif _may_lock then
        perform postbox.announce_news(array[_job]);
    else
        perform postbox.leave_wakeups(array[_job]);
    end if;
    return 'sent';
end $$;

-- The public way to send from any language.
create or replace function postbox.send(job bigint, topic text, body jsonb default 'null')
returns void language plpgsql as $$
declare
    _stored record;
begin
    if coalesce(length(topic), 0) not between 1 and 200 or topic ~ '[[:cntrl:]]' then
        raise invalid_parameter_value
        using message = 'a topic must have 1 to 200 printable characters';
    elsif octet_length(body::text) > 1048576 or body @? 'strict $.**{65}' then
        raise program_limit_exceeded using message = 'a message is limited to 1 MiB and 64 levels';
    end if;
    _stored := postbox.store_message(job, topic, coalesce(body, 'null'));
    if _stored.cause is not null then
        raise using message = _stored.refusal, errcode = case _stored.cause
            when 'unknown' then 'no_data_found'
            when 'ended' then 'object_not_in_prerequisite_state'
            else 'program_limit_exceeded' end;
    end if;
    perform postbox.leave_wakeups(array[job]);
end $$;

-- As try_send, together with the sender's step. Returns null if the sender's claim is gone.
create or replace function postbox.send_once(
    _step postbox.new_step, _job bigint, _topic text, _body jsonb
) returns text language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
declare
    _answer text := 'sent';
begin
    if not postbox.hold_claim(_step) then
        return null;
    end if;
    perform from postbox.steps where job = _step.job and ordinal = _step.ordinal and error is null;
    if not found then
        _answer := postbox.try_send(_job, _topic, _body, true);
        perform postbox.store_steps(array[_step]) where _answer = 'sent';
    end if;
    return _answer;
end $$;

-- Takes the oldest message of a topic. One that was sent after _until stays for a later receive.
create or replace function postbox.take_message(_job bigint, _topic text, _until timestamptz)
returns table (id bigint, body text) language plpgsql as $$
#variable_conflict use_column
begin
    return query
    delete from postbox.messages
    where job = _job and topic = _topic and sent_at <= coalesce(_until, 'infinity') and id = (
        select id from postbox.messages where job = _job and topic = _topic order by id limit 1)
    returning id, body::text;
end $$;
