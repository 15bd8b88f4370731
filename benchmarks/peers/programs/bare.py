"""The least that any agent must do: a loop over httpx2, with no checks and no storage."""

import json

import httpx2
from driver import GOAL, MODEL, URL, add, serve

NUMBERS = {"a": {"type": "integer"}, "b": {"type": "integer"}}
SCHEMA = {"type": "object", "properties": NUMBERS, "required": ["a", "b"]}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Add.", "parameters": SCHEMA}}]
client = httpx2.Client(headers={"authorization": "Bearer none"})


def run(task: str) -> str:
    messages = [{"role": "user", "content": GOAL}]
    while True:
        reply = client.post(
            f"{URL}/chat/completions", json={"model": MODEL, "messages": messages, "tools": TOOLS}
        )
        messages.append(message := reply.json()["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = add(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


serve(run)
