"""Optimize the instructions with missions, on a real node whose models are served from here."""

import json
import os
import re
import subprocess
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import task

NOTES = "notes/default.md"
CONFIG = """
listen = "127.0.0.1:0"
console = ""
[model]
name = "stand-in"
base_url = "{url}/v1"
context_tokens = 100000
[agents.default]
instructions = "{instructions}"
actions = []
scorer = {{ url = "{url}/score" }}
"""

Call = tuple[str, object]


def mission(turn: int, goal: str, results: str) -> list[Call]:
    """Read the threads and the notes, try what the stand-in proposer suggests, and propose it."""
    if turn == 0:
        threads = re.findall(r"ticket-\d+", goal)
        return [("read_source", {"files": [NOTES]}), *[("read_thread", {"id": thread}) for thread in threads]]
    feedback = " ".join(re.findall(r"answer_scored .*", results))
    notes = " ".join(re.findall(rf"(?s)=== {NOTES} ===.*?=== end", results))
    if turn == 1 and (added := task.proposer(task.INSTRUCTIONS + notes, feedback)):
        return [("try_patch", {"edits": [{"file": NOTES, "new": added}]})]
    if turn == 2 and (tried := re.search(r"Candidate (\w+) improves", results)):
        return [("memory_write", {"title": "orchestrator:main", "candidate": tried[1]})]
    return []


class Models(ThreadingHTTPServer):
    """Serves the agent, the mission and the scorer."""

    request_queue_size = 128

    def __init__(self) -> None:
        """Listen on a free local port."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.agent_calls: list[str] = []


class Handler(BaseHTTPRequestHandler):
    """Speaks as much of Chat Completions as the node needs."""

    server: Models

    def do_POST(self) -> None:
        """Score an answer, or stream a model's reply."""
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/score":
            value, note = task.score(request["goal"], request["answer"])
            self.reply("application/json", json.dumps({"value": value, "note": note}))
            return
        roles = [message["role"] for message in request["messages"]]
        texts = [message.get("content") or "" for message in request["messages"]]
        goal, text, calls = texts[roles.index("user")], "Done.", []
        if any(tool["function"]["name"] == "try_patch" for tool in request.get("tools", [])):
            calls = mission(roles.count("assistant"), goal, "\n".join(texts[2:]))
        else:
            self.server.agent_calls.append(goal)
            text = task.agent(texts[0], goal)
        tool_calls = [
            {"index": i, "id": f"c{len(roles)}_{i}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for i, (name, arguments) in enumerate(calls)
        ]
        chunk = {"choices": [{"delta": {"content": text, "tool_calls": tool_calls}, "finish_reason": "stop"}]}
        self.reply("text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    def reply(self, media_type: str, body: str) -> None:
        """Send a whole response."""
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing."""


def run_missions(binary: str, folder: Path, tickets: list[str]) -> None:
    """Answer the tickets, and start missions on five wrong answers at a time until the whole gain is reached."""

    def skein(*args: str) -> str:
        done = subprocess.run([binary, *args], cwd=folder, env=environment(folder), capture_output=True, text=True, check=False)
        if done.returncode not in (0, 3):  # 3: it waits for approval
            raise RuntimeError(done.stderr)
        return done.stdout

    for i, ticket in enumerate(tickets):
        skein("submit", "--id", f"ticket-{i}", ticket)
    while len(skein("threads", "--score-below", "2", "--ids").split()) < len(tickets):
        time.sleep(0.1)
    wrong = skein("threads", "--score-below", "0.5", "--ids").split()
    version = 0
    for first in range(0, len(wrong), 5):
        thread = json.loads(skein("improve", "--json", *wrong[first : first + 5]))
        for approval in thread.get("approvals", []):
            skein("approve", approval["id"])
            while json.loads(skein("show", "--json", thread["id"]))["status"] != "completed":
                time.sleep(0.1)
            version += 1
            export = folder / f"version-{version}"
            skein("orchestrator", "export", str(version), str(export))
            if task.held_out_score(task.INSTRUCTIONS + (export / NOTES).read_text()) == 1:
                return
    raise RuntimeError("the missions did not reach the whole gain")


def environment(folder: Path) -> dict[str, str]:
    """Keep the user's settings and keys out."""
    return {"PATH": os.environ["PATH"], "SKEIN_DATA": str(folder / "data")}


def calls_needed(binary: str, tickets: list[str]) -> int:
    """Return the agent's calls until the whole gain, including one for each ticket's first answer."""
    with Models() as models, tempfile.TemporaryDirectory() as name:
        threading.Thread(target=models.serve_forever, daemon=True).start()
        folder = Path(name)
        url = f"http://127.0.0.1:{models.server_port}"
        (folder / "skein.toml").write_text(CONFIG.format(url=url, instructions=task.INSTRUCTIONS))
        log = folder / "log"
        with log.open("w") as stderr, subprocess.Popen([binary, "node"], cwd=folder, env=environment(folder), stderr=stderr) as node:
            try:
                while not re.search(r"(?m)^ready\b", log.read_text()):
                    if node.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.1)
                run_missions(binary, folder, tickets)
            finally:
                node.terminate()
                models.shutdown()
        return len(models.agent_calls)
