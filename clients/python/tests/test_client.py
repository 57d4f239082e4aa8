"""Tests the installed package against a real node. examples/packages_ci_test.go starts that, and describes the model and the proxies."""

import asyncio
import os
import unittest
from collections.abc import Callable, Iterable
from pathlib import Path

import httpx

from skein_client import AsyncSkein, Skein, SkeinError, attach
from skein_client.types import StreamEvent, Turn

URL, KEY = os.environ["NODE_URL"], os.environ["ADMIN_KEY"]


def text(events: Iterable[StreamEvent]) -> str:
    shown = ""
    for event in events:
        if event["type"] == "text":
            shown += event["text"]
        elif event["type"] == "reset":
            shown = ""
    return shown


class Blocking(unittest.TestCase):
    def client(self, key: str = KEY, url: str | list[str] = URL, retry_for: float = 30) -> Skein:
        return self.enterContext(Skein(url, key, retry_for=retry_for))

    def setUp(self) -> None:
        self.skein, self.lossy = self.client(), self.client(url=os.environ["LOSSY_URL"])

    def refused(self, call: Callable[[], object], code: str, status: int | None) -> SkeinError:
        with self.assertRaises(SkeinError) as caught:
            call()
        self.assertEqual((caught.exception.code, caught.exception.status), (code, status))
        return caught.exception

    def test_conversation(self) -> None:
        thread = self.skein.run("One")
        self.assertEqual(thread["answer"], "You said: One")
        after = self.skein.messages(thread["id"])["last_event_id"]
        *_, settled = self.skein.stream(thread["id"])
        self.assertEqual(list(self.skein.stream(thread["id"], after=settled["id"])), [])
        self.skein.send(thread["id"], "Two")
        self.assertEqual(text(self.skein.stream(thread["id"], after=after)), "You said: Two")
        self.assertEqual(self.skein.score(thread["id"], 0, note="Wrong")["score"], 0)
        self.assertEqual(self.skein.fork(thread["id"], at=1)["fork_of"], thread["id"])

    def test_work_is_done_once_when_every_first_reply_is_lost(self) -> None:
        labels = {"case": "lost & found=1"}
        thread = self.lossy.run("ask", labels=labels, owner="carol")
        self.assertEqual(thread["question"], "Which order?")
        self.lossy.send(thread["id"], "refund")
        self.lossy.wait(thread["id"])
        [approval] = self.lossy.approvals(labels=labels)
        self.assertEqual(approval["owner"], "carol")
        self.lossy.approve(approval["id"])
        self.assertRegex(self.lossy.wait(thread["id"])["answer"], r"refund 1\b")
        self.refused(lambda: self.lossy.approve(approval["id"]), "conflict", 409)
        self.assertEqual([message["text"] for message in self.skein.messages(thread["id"])["messages"]].count("refund"), 1)
        self.assertEqual(len(list(self.skein.threads(labels=labels))), 1)
        self.refused(lambda: self.lossy.request("POST", "/v1/keys", {"name": "once", "role": "client"}), "unavailable", None)

    def test_run_outlasts_the_nodes_time_for_one_wait(self) -> None:
        self.assertEqual(self.lossy.run("slow")["answer"], "You said: slow")

    def test_stream_that_is_cut_in_mid_event(self) -> None:
        goal = "naïve \u2028 \u0085 🧶\ndata: {}\n\nend"
        history: list[Turn] = [{"role": "user", "text": "🧶" * 50_000}, {"role": "assistant", "text": "Yarn."}]
        events = list(self.lossy.stream(self.skein.submit(goal, history=history)["id"]))
        self.assertEqual(text(events), f"You said: {goal}")
        self.assertEqual([event["message"]["text"] for event in events if event["type"] == "message"], ["🧶" * 50_000, "Yarn.", goal])

    def test_stream_through_sigkill(self) -> None:
        events: list[StreamEvent] = []
        for event in self.skein.stream(self.skein.submit("crash")["id"]):
            events.append(event)
            if event["type"] == "text" and text(events) == "First try ":
                httpx.get(os.environ["KILL_URL"], timeout=None)
        self.assertEqual(text(events), "Second try, whole.")
        self.assertEqual([event["type"] for event in events if event["type"] != "text"], ["message", "reset", "settled"])

    def test_lists_go_through_every_page(self) -> None:
        labels = {"case": "pages"}
        ids = [self.skein.run("refund", labels=labels)["id"] for _ in range(3)]
        self.assertCountEqual([thread["id"] for thread in self.skein.threads(labels=labels, limit=2)], ids)
        approvals = list(self.skein.approvals(labels=labels, limit=2, oldest_first=True))
        self.assertEqual([approval["thread"] for approval in approvals], ids)
        self.skein.deny(approvals[0]["id"], reason="Too late")
        self.assertIn("Too late", self.skein.wait(ids[0])["answer"])
        self.assertEqual(self.skein.request("GET", "/v1/stats", query={"labels": labels})["groups"][0]["threads"], 3)

    def test_token_reaches_only_its_owners_attachments(self) -> None:
        alice, bob = (self.client(self.skein.create_token(owner, expires="5m")["token"]) for owner in ("alice", "bob"))
        picture = Path(os.environ["PICTURE"])
        thread = alice.run("Look", attachments=[attach(picture)])
        self.assertEqual(thread["answer"], f"I see {picture.stat().st_size} bytes.")
        [file] = thread["attachments"]
        self.assertEqual((file["name"], alice.attachment(thread["id"], file["hash"])), (picture.name, picture.read_bytes()))
        self.refused(lambda: bob.attachment(thread["id"], file["hash"]), "not_found", 404)
        self.refused(lambda: list(bob.stream(thread["id"])), "not_found", 404)

    def test_errors_name_their_cause(self) -> None:
        self.assertIn("nobody", str(self.refused(lambda: self.skein.run("Hello", agent="nobody"), "invalid", 400)))
        self.refused(lambda: self.skein.thread("."), "invalid", None)
        self.refused(lambda: self.skein.thread("a/messages"), "invalid", 400)
        self.refused(lambda: self.client("wrong").run("Hello"), "unauthorized", 401)
        self.assertRaisesRegex(ValueError, "not a key", Skein, URL, "two\nlines")
        self.refused(lambda: self.client(url=os.environ["BROKEN_URL"], retry_for=0).run("Hello"), "unavailable", 502)
        self.assertEqual(self.client(KEY + "\n", [os.environ["BROKEN_URL"], URL + "/v1/"]).run("Hello")["status"], "completed")
        limited = self.client(self.skein.create_token("limited")["token"])
        limited.submit("Hello")
        self.assertGreater(self.refused(lambda: limited.submit("Hello"), "over_limit", 429).retry_after, 30)


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_stream_and_wait_through_sigkill(self) -> None:
        async with AsyncSkein(URL, KEY) as skein, httpx.AsyncClient(timeout=None) as http:
            thread = await skein.submit("crash async")
            waiting = asyncio.create_task(skein.wait(thread["id"]))
            events: list[StreamEvent] = []
            async for event in skein.stream(thread["id"]):
                events.append(event)
                if event["type"] == "text" and text(events) == "First try ":
                    await http.get(os.environ["KILL_URL"])
            self.assertEqual([text(events), (await waiting)["answer"]], ["Second try, whole."] * 2)

    async def test_runs_at_once_with_lost_replies(self) -> None:
        async with AsyncSkein(os.environ["LOSSY_URL"], KEY) as skein:
            threads = await asyncio.gather(*(skein.run(str(n), labels={"case": "async"}) for n in range(5)))
            self.assertEqual([thread["answer"] for thread in threads], [f"You said: {n}" for n in range(5)])
            self.assertEqual(len([thread async for thread in skein.threads(labels={"case": "async"})]), 5)
