"""A model on loopback, in each provider's format. It calls the tool, and repeats its answer."""

import json
import shlex
from http.server import BaseHTTPRequestHandler

# Only the sandbox can know the answer.
CODE = "import os; print(os.uname().nodename, 6 * 7)"
ARGUMENTS = {"code": CODE}


def anthropic(request):
    last = request["messages"][-1]["content"]
    if isinstance(last, str):
        block = {"type": "tool_use", "id": "call", "name": "run_python", "input": ARGUMENTS}
    else:
        block = {"type": "text", "text": last[0]["content"]}
    return {"id": "m", "type": "message", "role": "assistant", "content": [block]}


def openai_chat(request):
    last = request["messages"][-1]
    function = {"name": "run_python", "arguments": json.dumps(ARGUMENTS)}
    if last["role"] == "tool":
        message = {"content": last["content"]}
    else:
        message = {"tool_calls": [{"id": "call", "type": "function", "function": function}]}
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return {"id": "c", "object": "chat.completion", "choices": [choice]}


def openai_responses(request):
    last = request["input"][-1]
    if last.get("type") == "function_call_output":
        text = {"type": "output_text", "text": last["output"], "annotations": []}
        item = {"type": "message", "role": "assistant", "content": [text]}
    else:
        calls = {
            "run_python": ARGUMENTS,
            "exec_command": {"cmd": f"python3 -c {shlex.quote(CODE)}", "yield_time_ms": 60_000},
        }
        name = next(tool["name"] for tool in request["tools"] if tool.get("name") in calls)
        item = {
            "type": "function_call",
            "call_id": "call",
            "name": name,
            "arguments": json.dumps(calls[name]),
        }
    output = [{"id": f"item-{len(request['input'])}", "status": "completed", **item}]
    return {
        "id": "r",
        "object": "response",
        "created_at": 0,
        "status": "completed",
        "output": output,
    }


def gemini(request):
    last = request["contents"][-1]["parts"][0]
    if "functionResponse" in last:
        part = {"text": last["functionResponse"]["response"]["result"]}
    else:
        part = {"functionCall": {"name": "run_python", "args": ARGUMENTS}}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


ROUTES = {
    "/v1/messages": anthropic,
    "/v1/chat/completions": openai_chat,
    "/v1/responses": openai_responses,
    "/v1/models/scripted:generateContent": gemini,
}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(ROUTES[self.path](request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
