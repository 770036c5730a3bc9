create table if not exists orders (
    id serial primary key, email text not null, quantity int not null
);
create table if not exists order_events (
    id serial primary key, order_id int not null references orders, what text not null
);
create table if not exists stock as select 10 as units;
