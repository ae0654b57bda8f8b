"""Does for the mock Twilio what Twilio's own SDK can: signs requests, and shows how it would update a call.

Each line of input is a JSON list, of a function's name and its arguments. Each line of output is what that returned.
"""

import importlib
import json
import sys
from typing import Any
from xml.etree import ElementTree


def sign(token: str, url: str, form: dict[str, str]) -> Any:
    return importlib.import_module("twilio.request_validator").RequestValidator(token).compute_signature(url, form)


def update(account: str, token: str, call: str, twiml: str) -> Any:
    """The request that the SDK makes to give a live call new TwiML. It is kept, and not sent."""
    kept: dict[str, Any] = {}

    class Keeper:
        is_async = False

        def request(self, method: str, url: str, **parts: Any) -> Any:
            kept.update(method=method, url=url, form=parts["data"], login=parts["auth"])
            return importlib.import_module("twilio.http.response").Response(200, "{}")

    importlib.import_module("twilio.rest").Client(account, token, http_client=Keeper()).calls(call).update(twiml=twiml)
    return kept


def verbs(twiml: str) -> Any:
    """Each element's name, attributes and text, in order. A document that is not well-formed ends the program."""
    elements = ElementTree.fromstring(twiml).iter()
    return [{"verb": element.tag, "text": element.text, **element.attrib} for element in elements][1:]


if __name__ == "__main__":
    functions: dict[str, Any] = {"sign": sign, "update": update, "verbs": verbs}
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(functions[name](*arguments)), flush=True)
