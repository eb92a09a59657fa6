"""For scripts/fuzz: models that answer and objects that exist, so that schemathesis gets past a 404."""

import json
import os
import re
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import schemathesis

SERVER = "http://127.0.0.1:8700"
# Without these, 503 would be the right answer to every call.
KEPT = {"Scripted", "Decider", "default", "decide", "embed"}
admin = requests.Session()
admin.headers["Authorization"] = f"Bearer {os.environ['WAYPOST_ADMIN_TOKEN']}"
schemathesis.serializer.alias("application/toml", "text/plain")


def decide(question):
    if question["type"] == "noul":
        return {"type": "noul", "noul": 0.9}
    criteria = question["criteria"]
    options = list(criteria) if question["type"] == "choice" else [str(at) for at in range(len(criteria))]
    shares = {option: float(option == options[0]) for option in options}
    return {"type": question["type"], "choice": options[0], "score": 0, "probabilities": shares}


class Provider(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        usage = {"prompt_tokens": 9, "completion_tokens": 1, "input_tokens": 9, "output_tokens": 1}
        if "questions" in asked:
            answers = {name: decide(question) for name, question in asked["questions"].items()}
            kind, body = "application/json", json.dumps({"model": "kev-1", "usage": usage, "answers": answers})
        elif "input" in asked:
            if not (asked["input"] and isinstance(asked["input"], (str, list))):
                return self.send_error(400)
            data = [{"index": at, "embedding": [0.6, 0.8]} for at in range(len(asked["input"]))]
            kind, body = "application/json", json.dumps({"data": data, "usage": usage})
        else:
            event = {"choices": [{"delta": {"content": "Yes"}, "finish_reason": "stop"}], "usage": usage}
            kind, body = "text/event-stream", f"data: {json.dumps(event)}\n\ndata: [DONE]\n\n"
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def create(path, **fields):
    reply = admin.post(f"{SERVER}/api/v1/{path}", json=fields)
    assert reply.ok, f"{path}: {reply.text}"
    return reply.json()


def furnish():
    provider = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=provider.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{provider.server_port}"
    prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 2}
    models = [{"id": "small", **prices}, {"id": "vectors", "kind": "embedding", **prices}]
    for name in ["Scripted", "fuzz"]:
        create("providers", name=name, driver="openaicompat", base_url=f"{origin}/v1", models=models)
    create("providers", name="Decider", driver="systemone", base_url=origin, models=[{"id": "kev", **prices}])
    for route, model in [("fuzz", "small"), ("embed", "vectors")]:
        chain = [{"provider": "Scripted", "model": model}]
        admin.put(f"{SERVER}/api/v1/routes/{route}", json={"chain": chain}).raise_for_status()
    create("agents", name="fuzz", route="default")
    create("checks", name="fuzz", kind="disk")
    create("keys", name="fuzz", scopes=["chat"])
    create("members", name="fuzz")
    create("skills", name="fuzz", description="For fuzzing", body="Say yes.")
    create("sources", name="fuzz")
    create("memories", text="The NAS is upstairs")
    create("schedules", goal="Look", cron="0 7 29 2 *", time_zone="UTC")
    create("missions", goal="Look")
    create("decide/gate", state="ls")
    create(f"chats/{create('chats')['id']}/messages", text="Hello")


@schemathesis.hook
def before_call(context, case, kwargs):
    """Points three requests in four at something real. A DELETE is left to the links, which give it what they made."""
    is_aimed = zlib.crc32(ascii([case.path_parameters, case.query, case.body]).encode()) % 4
    if is_aimed and case.path.startswith("/v1/") and isinstance(case.body, dict) and "model" in case.body:
        case.body["model"] = "embed" if "embeddings" in case.path else "default"
    named = re.match(r"([^{]+)/\{(name|id)\}", case.path)
    if not named:
        return
    collection, field = named.groups()
    if case.path_parameters.get(field) in list(KEPT):
        case.path_parameters[field] = "fuzz"
    elif is_aimed and case.method != "DELETE" and (listed := admin.get(SERVER + collection)).ok:
        known = [item[field] for item in listed.json().get("items", []) if item.get(field) not in {None, *KEPT}]
        if known:
            case.path_parameters[field] = "fuzz" if "fuzz" in known else known[-1]


furnish()
