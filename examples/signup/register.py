"""python register.py NAME EMAIL [--no-mail]: what a Django or Flask view would do.

Prints the user's id.
"""

import argparse
import os
import sys

import psycopg
from signup import SendWelcomeEmail, SyncUserToExternalCRM

from postbox import BlockingPostbox

url = os.environ.get("DATABASE_URL") or sys.exit("Set DATABASE_URL=$(postbox database:url)")
box = BlockingPostbox(url, sync=os.environ.get("QUEUE_CONNECTION") == "sync")


def register(connection: psycopg.Connection, name: str, email: str, wants_mail: bool) -> int:
    with connection.transaction():  # no user without the jobs, and no jobs without the user
        insert = "insert into users (name, email) values (%s, %s) returning id"
        [(user_id,)] = connection.execute(insert, (name, email))
        box.dispatch_if(wants_mail, SendWelcomeEmail(name=name, email=email), connection=connection)
        box.dispatch(SyncUserToExternalCRM(user_id=user_id), delay=10, connection=connection)
    return user_id


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("name")
    parser.add_argument("email")
    parser.add_argument("--no-mail", action="store_true")
    args = parser.parse_args()
    with psycopg.connect(box.url, autocommit=True) as own:
        own.execute(
            "create table if not exists users (id serial primary key, name text, email text unique)"
        )
        try:
            print(register(own, args.name, args.email, wants_mail=not args.no_mail))
        except psycopg.errors.UniqueViolation:
            sys.exit(f"{args.email} is registered already.")
