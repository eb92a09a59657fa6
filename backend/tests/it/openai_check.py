"""Uses one route through OpenAI's own package, and prints what it saw. It suits a scripted model and a real one.

Usage: openai_check.py ROUTE, with WAYPOST_URL, an admin's WAYPOST_API_KEY, and a model on the route `embedding`.
"""

import json
import os
import sys
import uuid

import openai

URL, KEY, ROUTE = os.environ["WAYPOST_URL"], os.environ["WAYPOST_API_KEY"], sys.argv[1]
HELLO = [{"role": "user", "content": "Say hello."}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "A city's weather", "parameters": CITY}}]

client = openai.OpenAI(base_url=f"{URL}/v1", api_key=KEY)
own_api = client.with_options(base_url=f"{URL}/api/v1")


def raises(error, code, through=client, **fields):
    try:
        through.chat.completions.create(**{"model": ROUTE, "messages": HELLO, **fields})
    except error as raised:
        assert raised.code == code, raised
    else:
        raise AssertionError(f"no {error.__name__}")


def with_key(**settings):
    made = own_api.post("/keys", cast_to=object, body={"name": str(uuid.uuid4()), "scopes": ["chat"], **settings})
    return client.with_options(api_key=made["key"])


assert {ROUTE, "embedding"} <= {model.id for model in client.models.list()}
assert client.models.retrieve("agent/General").id == "agent/General"

raw = client.chat.completions.with_raw_response.create(model=ROUTE, messages=HELLO, max_completion_tokens=24)
whole = raw.parse()
step = own_api.get(f"/runs/{raw.headers['x-waypost-run']}", cast_to=object)["steps"][0]
assert whole.usage.prompt_tokens == step["input_tokens"] + step["cache_read_tokens"] > 0
assert whole.usage.completion_tokens == step["output_tokens"] > 0

stream = client.chat.completions.create(
    model=ROUTE, messages=HELLO, max_tokens=24, stream=True, stream_options={"include_usage": True}
)
*chunks, last = stream
assert last.usage.completion_tokens > 0 and chunks[-1].choices[0].finish_reason in ("stop", "length")

asked = [{"role": "user", "content": "Call the weather tool for Oslo. Reply with <tool_call>."}]
with client.chat.completions.stream(model=ROUTE, messages=asked, tools=TOOLS, temperature=0) as calling:
    choice = calling.get_final_completion().choices[0]
assert choice.finish_reason == "tool_calls", choice
call = choice.message.tool_calls[0]
asked += [choice.message, {"role": "tool", "tool_call_id": call.id, "content": "Snow, -4 degrees"}]
after = client.chat.completions.create(model=ROUTE, messages=asked, tools=TOOLS, temperature=0, max_tokens=40)

vector = client.embeddings.create(model="embedding", input="Hello").data[0].embedding

raises(openai.BadRequestError, "context_length_exceeded", messages=[{"role": "user", "content": "word " * 40_000}])
raises(openai.BadRequestError, "invalid_value", messages=[])
raises(openai.NotFoundError, "model_not_found", model="no such route")
raises(openai.AuthenticationError, "invalid_api_key", client.with_options(api_key="wp_guessed"))
raises(openai.PermissionDeniedError, "insufficient_permissions", with_key(scopes=["metrics"]))
raises(openai.RateLimitError, "insufficient_quota", with_key(cap_usd=0))

print(json.dumps({
    "whole": whole.choices[0].message.content,
    "streamed": "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
    "call": [call.function.name, json.loads(call.function.arguments)],
    "after": after.choices[0].message.content,
    "dimensions": len(vector),
}))
