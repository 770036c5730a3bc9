-- Which alerts went out by which channel. The host that moves quiet_until is the one that sends.
create table postbox.alerts (
    channel text,
    key text,
    quiet_until timestamptz not null,
    primary key (channel, key)
);
