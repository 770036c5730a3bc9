"""A browser's sign-ins.

They live in the database, so any host serves them, and they end with their token.
"""

from datetime import timedelta

from postbox.access.tokens import Token, digest, new_secret
from postbox.database import Database, Queries

sql = Queries(__file__)


async def start_sign_in(db: Database, token: Token, lifetime: timedelta) -> str:
    """The secret for the browser's cookie."""
    secret = new_secret()
    await db.execute(sql.start, digest(secret), token.id, lifetime)
    return secret


async def find_sign_in(db: Database, secret: str) -> Token | None:
    row = await db.fetchrow(sql.find, digest(secret))
    return Token(*row) if row else None


async def end_sign_in(db: Database, secret: str) -> None:
    await db.execute(sql.end, digest(secret))


def csrf_token(secret: str) -> str:
    """What a page of ours sends back to prove that it is one.

    Another site cannot read it or work it out.
    """
    return digest(f"csrf {secret}").hex()
