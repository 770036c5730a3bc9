"""Bearer tokens. Only a digest is stored; a token has 256 random bits, so a fast one is enough."""

import asyncio
import hashlib
import secrets
import time
from datetime import datetime

import msgspec

from postbox.database import Database, Queries

sql = Queries(__file__)

SCOPES = ("admin", "read", "dispatch")  # apps add theirs
PREFIX = "pbx_"
REMEMBERED_FOR = 0.5


class Token(msgspec.Struct, frozen=True):
    id: int
    name: str
    scope: str


class TokenRecord(Token, frozen=True):
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None


def new_secret() -> str:
    return PREFIX + secrets.token_urlsafe(32)


def digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


async def create_token(db: Database, scope: str, name: str = "") -> tuple[Token, str]:
    """The new token and its secret, which cannot be had again."""
    secret = new_secret()
    name = name or scope
    return Token(await db.fetchval(sql.create, name, scope, digest(secret)), name, scope), secret


async def list_tokens(db: Database) -> list[TokenRecord]:
    return [TokenRecord(*row) for row in await db.fetch(sql.list)]


async def has_admin_token(db: Database) -> bool:
    return bool(await db.fetchval(sql.any_admin))


async def revoke_token(db: Database, token_id: int) -> bool:
    """Whether there is such a token. On return no host accepts it, or a sign-in made with it."""
    if await db.fetchval(sql.revoke, token_id) is None:
        return False
    await asyncio.sleep(REMEMBERED_FOR)
    return True


class TokenChecker:
    """Looks tokens up. Valid ones are remembered for a moment, to spare a query per request."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._valid: dict[bytes, tuple[Token, float]] = {}

    async def check(self, secret: str) -> Token | None:
        key = digest(secret)
        now = time.monotonic()
        if (known := self._valid.get(key)) and now < known[1]:
            return known[0]
        row = await self._db.fetchrow(sql.find, key)
        if row is None:
            return None
        token = Token(*row)
        self._valid[key] = token, now + REMEMBERED_FOR
        return token
