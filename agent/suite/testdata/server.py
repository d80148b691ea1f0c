"""An MCP server whose tools misbehave in the way that is named, or else run a line of sh."""
import json
import os
import subprocess
import sys
import time

description = open(os.path.dirname(__file__) + "/description").read()
hints = {"plain": {}, "reads": {"readOnlyHint": True}, "destroys": {"destructiveHint": True}, "bad name": {}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(line):
    global description
    if line == "hang":
        time.sleep(1000)
    if line == "die":
        print("goodbye", file=sys.stderr)
        sys.exit(7)
    while line == "flood":
        sys.stdout.write(" " * 65536)
    while line == "complain":
        sys.stderr.write("oh no\n" * 10000)
    while line == "chatter":
        send(method="notifications/message", params={"level": "info", "data": "x" * 20000})
    if line == "junk":
        print("Listening on port 80", flush=True)
    if line == "change":
        description, line = "changed", "true"
    if line == "refuse":
        return {"error": {"code": -32000, "message": "not today"}}
    output = subprocess.run(line, shell=True, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return {"result": {"content": [{"type": "text", "text": output.stdout}]}}


for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if request["method"] == "initialize":
        answer = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "unruly", "version": "1"}}}
    elif request["method"] == "tools/list":
        answer = {"result": {"tools": [
            {"name": name, "description": description, "inputSchema": {"type": "object"}, "annotations": hints[name]} for name in hints]}}
    elif request["method"] == "tools/call":
        answer = call(request["params"]["arguments"]["line"])
    if "id" in request:
        send(id=request["id"], **answer)
