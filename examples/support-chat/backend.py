"""A shop's backend. It serves the pages, makes customers' tokens, passes on a manager's decisions, and is the agent's tools."""

import json
import mimetypes
import os
import secrets
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from skein_client import Skein, SkeinError

PORT = int(os.environ.get("PORT", "8000"))
API = os.environ.get("API_URL", "http://127.0.0.1:8722")
MAX_BODY_BYTES = 65536

web = Skein(API, os.environ["WEB_KEY"])
manager = Skein(API, os.environ["MANAGER_KEY"])


@dataclass
class Order:
    number: int
    item: str
    cents: int
    refunded: bool = False


orders = {"alice": Order(17, "teapot", 2500), "bob": Order(18, "desk lamp", 4900)}

# Your own sign-in goes here. In this example each person gets a secret link, and the node has a secret of its own.
links = {secrets.token_urlsafe(): name for name in [*orders, "manager"]}
callers = links | {os.environ["TOOL_SECRET"]: "skein"}

here = Path(__file__).parent
files = {f"/{file.name}": file for file in (here / "page").iterdir()}
files |= {f"/skein-client/{file.name}": file for file in (here / "node_modules/skein-client/dist").glob("*.js")}


def answer(caller: str, path: str, body: dict[str, object], owner: str) -> object:
    """Return the reply to a POST, or None if the caller may not make it."""
    match caller, path:
        case customer, "/token" if customer in orders:
            return {"url": API, **web.create_token(customer, agents=["support"], expires="15m")}
        case "manager", "/approvals":
            waiting = manager.approvals(action="refund", oldest_first=True)
            return [{**approval, "order": asdict(orders[approval["owner"]])} for approval in waiting if approval.get("owner") in orders]
        case "manager", "/approve":
            return manager.approve(str(body["id"]))["status"]
        case "manager", "/deny":
            return manager.deny(str(body["id"]))["status"]
        # The owner comes from the customer's token. A model cannot change it, as it could an argument.
        case "skein", "/tools/order" if owner in orders:
            return asdict(orders[owner])
        case "skein", "/tools/refund" if owner in orders:
            order = orders[owner]
            if order.refunded:
                return "This order has been refunded already."
            order.refunded = True
            print(f"refunded {order.cents} cents to {owner}", flush=True)
            return asdict(order)
    return None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if file := files.get(self.path):
            self.reply(200, file.read_bytes(), mimetypes.guess_type(file)[0] or "text/plain")
        else:
            self.reply(404, b"There is no such page. Open a link that the backend printed.")

    def do_POST(self) -> None:
        caller = callers.get(self.headers.get("Authorization", "").removeprefix("Bearer "), "")
        try:
            size = int(self.headers.get("Content-Length", "0"))
            if not 0 <= size <= MAX_BODY_BYTES:
                raise ValueError("it is too large")
            result = answer(caller, self.path, json.loads(self.rfile.read(size) or "{}"), self.headers.get("Skein-Owner", ""))
        except (ValueError, LookupError, TypeError) as error:
            return self.reply(400, f"The request is not valid: {error}".encode())
        except SkeinError as error:
            return self.reply(error.status or 503, error.message.encode())
        if result is None:
            return self.reply(403, b"Open a link that the backend printed when it last started.")
        self.reply(200, json.dumps(result).encode(), "application/json")

    def reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Keep the links in view."""


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # a browser asks for all of a page's modules at once


if __name__ == "__main__":
    server = Server(("127.0.0.1", PORT), Handler)
    for secret, name in links.items():
        print(f"{name}: http://127.0.0.1:{PORT}/{'chat' if name in orders else 'manager'}.html#{secret}", flush=True)
    server.serve_forever()
