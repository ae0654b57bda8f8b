"""OpenAI's own client, against the text endpoint of an agent named `desk`. Takes the URL and the token."""

import sys
import time
from typing import Any

import openai  # type: ignore[import-not-found, unused-ignore]  # It is installed apart from the linters.

ANSWER = "We open at eight on weekdays."
MESSAGES: list[Any] = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Yes?"},
    {"role": "user", "content": [{"type": "text", "text": "When do you open?"}]},
]
TIMING = {"nvext": {"extra_fields": ["timing"]}}


def connect(token: str) -> Any:
    """The client checks each reply against its own types."""
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=sys.argv[1], api_key=token, http_client=direct, _strict_response_validation=True)


def check_timing(timing: dict[str, float], began: float) -> None:
    assert set(timing) == {"request_received_ms", "ttft_ms", "total_time_ms"}, timing
    assert int(began * 1000) <= timing["request_received_ms"] <= time.time() * 1000, timing
    assert 0 < timing["ttft_ms"] <= timing["total_time_ms"] <= (time.time() - began) * 1000, timing


def check_refusal(client: Any, model: str, expected: type[Exception]) -> None:
    try:
        client.chat.completions.create(model=model, messages=MESSAGES)
    except expected:
        return
    raise AssertionError(f"no {expected.__name__}")


def main() -> None:
    client = connect(sys.argv[2])
    chat = client.chat.completions
    assert [model.id for model in client.models.list()] == ["desk"]
    check_refusal(client, "nobody", openai.NotFoundError)
    check_refusal(connect("wrong"), "desk", openai.AuthenticationError)

    whole = chat.create(model="desk", messages=MESSAGES, temperature=0)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == (ANSWER, "stop")
    assert whole.usage.completion_tokens > 0 and "nvext" not in whole.model_extra

    chunks = list(chat.create(model="desk", messages=MESSAGES, stream=True))
    assert len(chunks) > 2 and "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == ANSWER
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert not any("nvext" in chunk.model_extra or chunk.usage for chunk in chunks)

    for usage in (False, True):
        began, options = time.time(), {"include_usage": usage}
        *rest, last = chat.create(
            model="desk", messages=MESSAGES, stream=True, stream_options=options, extra_body=TIMING
        )
        assert not any("nvext" in chunk.model_extra for chunk in rest) and (last.usage is not None) == usage
        check_timing(last.nvext["timing"], began)
    began = time.time()
    check_timing(chat.create(model="desk", messages=MESSAGES, extra_body=TIMING).nvext["timing"], began)

    with chat.stream(model="desk", messages=MESSAGES) as stream:
        assert stream.get_final_completion().choices[0].message.content == ANSWER


if __name__ == "__main__":
    main()
