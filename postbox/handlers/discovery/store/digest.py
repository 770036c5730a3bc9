"""What is derived from a profile's text: its contact links and its keywords."""

from collections.abc import Sequence

from postbox.database import Database
from postbox.handlers.discovery.link_parsing import link_from_url, parse_links
from postbox.handlers.discovery.store.keywords import index_keywords, read_texts
from postbox.handlers.discovery.store.links import store_links


async def digest_profiles(
    db: Database, profile_ids: Sequence[int], urls: Sequence[str] | None = None
) -> set[int]:
    """Store the links and keywords of profiles whose text changed.

    Returns those that have dropped a link to another profile.

    `urls` are the links that a profile lists apart from its text. With None, those that it listed
    before stay.
    """
    texts = await read_texts(db, profile_ids)
    links = {
        text.id: parse_links(text.description or "", text.platform, urls or ()) for text in texts
    }
    listed = None if urls is None else {link for link in map(link_from_url, urls) if link}
    unlinked = await store_links(db, links, listed)
    await index_keywords(db, texts)
    return unlinked
