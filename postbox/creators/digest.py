"""What is derived from a profile's text: its contact links and its keywords."""

from collections.abc import Sequence

from postbox.creators.keywords import index_keywords, read_texts
from postbox.creators.link_parsing import parse_links
from postbox.creators.links import store_links
from postbox.database import Database


async def digest_profiles(db: Database, profile_ids: Sequence[int], urls: Sequence[str] = ()) -> None:
    """Call this after the profiles' text changed. `urls` are links that a profile lists apart from its text."""
    texts = await read_texts(db, profile_ids)
    await store_links(db, {text.id: parse_links(text.description or "", text.platform, urls) for text in texts})
    await index_keywords(db, texts)
