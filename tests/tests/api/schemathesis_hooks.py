"""Tells schemathesis how to send a WHIP offer."""

import schemathesis  # type: ignore[import-not-found, unused-ignore]  # It is installed apart from the linters.

schemathesis.serializer.alias("application/sdp", "text/plain")
