"""Checks messages against the types in the vendors' own SDKs.

Each line of input is `["module:Type", message]`. Each fault is printed, and any makes the exit status 1.
"""

import functools
import importlib
import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError


@functools.cache
def adapter(name: str) -> TypeAdapter[Any]:
    module, _, attribute = name.partition(":")
    return TypeAdapter(getattr(importlib.import_module(module), attribute))


def unknown_fields(sent: object, parsed: object, path: str = "") -> Iterator[str]:
    """Most of the types let a misspelt field through, so what was sent is compared with what was understood."""
    if isinstance(parsed, BaseModel):
        fields = type(parsed).model_fields.items()
        parsed = {key: getattr(parsed, name) for name, field in fields for key in (name, field.alias)}
    if isinstance(sent, dict) and isinstance(parsed, dict):
        for key, value in sent.items():
            if key in parsed:
                yield from unknown_fields(value, parsed[key], f"{path}.{key}")
            else:
                yield f"{path}.{key}"
    elif isinstance(sent, list) and isinstance(parsed, Iterable):
        # An `Iterable` field is validated only as it is read.
        for item, parsed_item in zip(sent, parsed, strict=True):
            yield from unknown_fields(item, parsed_item, f"{path}[]")


def faults(name: str, message: object) -> list[str]:
    try:
        parsed = adapter(name).validate_python(message)
        return [f"{name} has no field {path}" for path in unknown_fields(message, parsed)]
    except ValidationError as error:
        return [f"{name} refuses {json.dumps(message)[:300]}: {str(error)[:600]}"]


def main() -> int:
    found = sorted({fault for line in sys.stdin for fault in faults(*json.loads(line))})
    print(*found, sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
