"""A small MCP server on standard input and output."""

import json
import os
import socket
import sys
import time

TOOLS = ["environment", "hang", "crash"] + (["reach"] if "--reach" in sys.argv else [])


def can_reach(path):
    """Whether it can read something from the file, or connect to the socket."""
    try:
        if path.endswith(".5432"):
            socket.socket(socket.AF_UNIX).connect(path)
            return True
        with open(path, "rb") as file:
            return bool(file.read())
    except OSError:
        return False


def call(name, arguments):
    if name == "reach":
        return {"content": [{"type": "text", "text": "reached" if can_reach(arguments["path"]) else "hidden"}]}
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
        reply["result"] = call(request["params"]["name"], request["params"].get("arguments"))
    else:
        reply["error"] = {"code": -32601, "message": "No such method"}
    print(json.dumps(reply), flush=True)
