"""Builds the bytes of a mail, in text and HTML."""

import re
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING
from uuid import UUID

import msgspec

from postbox.handlers.mail.news import Wording

if TYPE_CHECKING:
    from jinja2 import Environment

# At the usual 78, a long unsubscribe URL is folded into encoded words, which mail programs do not
# show as a link.
LONGEST_LINE = 998
LONGEST_SUBJECT = 120
LONGEST_ENCODED_LINE = 76  # RFC 2047


class Mail(msgspec.Struct):
    id: UUID
    date: datetime
    recipient: str
    unsubscribe_token: UUID
    items: list[Wording]
    count: int
    """Of all its notifications. A long digest lists only the first."""


def to_bytes(mail: Mail, sender: str, base_url: str) -> bytes:
    from email import policy
    from email.message import EmailMessage

    unsubscribe_url = f"{base_url.rstrip('/')}/unsubscribe/{mail.unsubscribe_token}"
    items = [
        item._replace(headline=_one_line(item.headline), detail=_one_line(item.detail))
        for item in mail.items
    ]
    subject = items[0].headline if mail.count == 1 else f"{mail.count:,} updates from Postbox"
    facts = {
        "subject": subject,
        "items": items,
        "more": mail.count - len(items),
        "unsubscribe_url": unsubscribe_url,
    }

    message = EmailMessage()
    message["From"] = f"Postbox <{sender}>"
    message["To"] = mail.recipient
    message.set_raw("Subject", _encoded_subject(subject))
    message["Date"] = mail.date
    message["Message-ID"] = f"<{mail.id}@{sender.rpartition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    message["List-Unsubscribe"] = f"<{unsubscribe_url}>"
    message["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    message.set_content(render("mail.txt.j2", **facts), cte="quoted-printable")
    message.add_alternative(render("mail.html.j2", **facts), subtype="html", cte="quoted-printable")
    message.set_boundary(f"=_{mail.id.hex}")
    is_international = not (mail.recipient + sender).isascii()
    return message.as_bytes(
        policy=policy.SMTP.clone(max_line_length=LONGEST_LINE, utf8=is_international)
    )


def render(template: str, **facts: object) -> str:
    return _templates().get_template(template).render(facts)


def _encoded_subject(subject: str) -> str:
    """Fold the subject here: at the message's line length it would be one overlong encoded word."""
    from email.header import Header

    # A mail program would decode a "=?...?=" that is part of a name.
    text = subject.replace("=?", "= ?")[:LONGEST_SUBJECT]
    return Header(text, header_name="Subject", maxlinelen=LONGEST_ENCODED_LINE).encode()


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, select_autoescape

    return Environment(
        loader=PackageLoader(__package__),
        autoescape=select_autoescape(["html.j2"]),
        trim_blocks=True,
    )
