"""A small MCP server on standard input and output."""

import json
import os
import sys
import time

TOOLS = ["environment", "hang", "crash"]


def call(name):
    if name == "hang":
        time.sleep(600)
    if name == "crash":
        os._exit(1)
    # Python itself adds this one.
    variables = {name: value for name, value in sorted(os.environ.items()) if name != "LC_CTYPE"}
    return {"content": [{"type": "text", "text": json.dumps(variables)}]}


if "--fail" in sys.argv:
    sys.exit(f"The token {os.environ['TOKEN']} is wrong")

for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if request["method"] == "initialize":
        about = {"name": "test", "version": "1"}
        reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif request["method"] == "tools/list":
        reply["result"] = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    elif request["method"] == "tools/call":
        reply["result"] = call(request["params"]["name"])
    else:
        reply["error"] = {"code": -32601, "message": "No such method"}
    print(json.dumps(reply), flush=True)
