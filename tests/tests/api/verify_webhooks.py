"""Reads a secret and some requests as JSON, and prints how many of them Standard Webhooks' own library accepts."""

import json
import sys

import standardwebhooks  # type: ignore[import-not-found, unused-ignore]  # It is installed apart from the linters.


def is_signed(secret: str, body: str, headers: dict[str, str]) -> bool:
    try:
        standardwebhooks.Webhook(secret).verify(body, headers)
    except standardwebhooks.WebhookVerificationError:
        return False
    return True


given = json.load(sys.stdin)
print(sum(is_signed(given["secret"], request["body"], request["headers"]) for request in given["requests"]))
