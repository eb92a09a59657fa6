"""Uses Waypost through TypeSafe's SDK, and through the MCP client library over both transports."""

import asyncio
import sys

import httpx2
import mcp
from mcp.client.streamable_http import streamable_http_client
from typesafe_sdk import Choice, Noul, RetryPolicy, Score, TypeSafeClient, TypeSafeError

part, url, binary, decide_key, reading_key = sys.argv[1:]
QUESTIONS = {
    "act": Noul(instructions="Act now?"),
    "who": Choice(instructions="Whose job?", criteria={"dev": None, "ops": "servers"}),
    "sev": Score(instructions="How bad?", criteria=["low", "high"]),
}
WRAPPERS = ["gate", "choose", "triage", "rerank", "ask"]


def over_http(key, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=100)
    return mcp.Client(streamable_http_client(f"{url}/mcp", http_client=http), **options)


def over_stdio(key, **options):
    variables = {"WAYPOST_URL": url, "WAYPOST_API_KEY": key}
    return mcp.Client(mcp.StdioServerParameters(command=binary, args=["mcp"], env=variables), **options)


def sdk_works():
    encodings = []
    hooks = {"request": [lambda request: encodings.append(request.headers.get("content-encoding"))]}
    http = httpx2.Client(event_hooks=hooks, trust_env=False)
    client = TypeSafeClient(base_url=url, api_key=decide_key, http_client=http, timeout=100)
    for state in ["disk is at 97%", {"log": ["disk is at 97%"] * 200}]:
        reply = client.system_one(state=state, questions=QUESTIONS)
        assert (reply.model, reply.usage.input_tokens) == ("jev-1.14.0", 480)
        assert (reply.nouls["act"].noul, reply.choices["who"].choice, reply.scores["sev"].score) == (0.9, "dev", 0.25)
    assert encodings == [None, "zstd"], encodings
    assert [model.name for model in client.models.list().models] == ["jev-latest"]


async def mcp_works(connect, mode):
    async with connect(reading_key, mode=mode) as client:
        assert "do not retry in a loop" in client.instructions and "arithmetic" in client.instructions
        assert [tool.name for tool in (await client.list_tools()).tools] == WRAPPERS + ["search", "read", "list"]
        for name, arguments, field, expected in [
            ("gate", {"state": "rm -rf /"}, "verdict", "escalate"),
            ("gate", {"state": "serde, for JSON", "name": "dependency"}, "verdict", "proceed"),
            ("choose", {"state": "zpool status", "options": {"nas": "disks", "pi": "DNS"}}, "choice", "nas"),
            ("triage", {"state": "https://example.com"}, "choice", "link"),
            ("rerank", {"query": "backup", "candidates": ["a", "b", "c"]}, "model", "jev-1.14.0"),
            ("ask", {"state": "ñ", "questions": {"q": {"type": "noul", "instructions": "Ok?"}}}, "calibrated", True),
        ]:
            result = await client.call_tool(name, arguments)
            assert not result.is_error and result.structured_content[field] == expected, result
        for name, arguments, expected in [
            ("search", {"query": "backup"}, "source: notes\npath: nas.md\nThe backup runs at two."),
            ("read", {"source": "notes", "path": "nas.md"}, "source: notes\npath: nas.md\nThe backup runs at two."),
            ("list", {"source": "notes"}, "nas.md"),
            ("gate", {"command": "ls"}, "“state” is missing."),
        ]:
            assert (await client.call_tool(name, arguments)).content[0].text == expected, name


async def working():
    sdk_works()
    for connect in [over_http, over_stdio]:
        for mode in ["auto", "legacy"]:
            await mcp_works(connect, mode)
        async with connect(decide_key) as client:
            assert [tool.name for tool in (await client.list_tools()).tools] == WRAPPERS
            result = await client.call_tool("read", {"source": "notes", "path": "nas.md"})
            assert result.is_error and "scope" in result.content[0].text


async def refused():
    client = TypeSafeClient(base_url=url, api_key=decide_key, retry=RetryPolicy(max_retries=0), timeout=100)
    try:
        client.system_one(state="disk is at 97%", questions=QUESTIONS)
        raise AssertionError("it answered")
    except TypeSafeError as error:
        assert "unavailable" in str(error), error
    for connect in [over_http, over_stdio]:
        async with connect(decide_key) as client:
            result = await client.call_tool("gate", {"state": "ls"})
            assert result.is_error and result.structured_content["verdict"] == "unavailable", result


asyncio.run({"working": working, "refused": refused}[part]())
