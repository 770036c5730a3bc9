"""Plays the payment provider: python pay.py REFERENCE CENTS."""

import hmac
import json
import os
import sys
from urllib.request import Request, urlopen

reference, cents = sys.argv[1:]
secret = os.environ["POSTBOX_PAYMENTS__WEBHOOK_SECRET"]
port = os.environ.get("POSTBOX_HTTP__PORT", "8080")

body = json.dumps({"reference": reference, "cents": int(cents)}).encode()
headers = {"X-Signature": hmac.new(secret.encode(), body, "sha256").hexdigest()}
with urlopen(Request(f"http://127.0.0.1:{port}/hooks/payments", body, headers)) as reply:
    print(reply.status)
