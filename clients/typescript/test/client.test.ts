// Tests the installed package against a real node. examples/packages_ci_test.go starts that, and describes the model and the proxies.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { attach, Skein, SkeinError, type ErrorCode, type StreamEvent } from "skein-client";

const env = (name: string): string => process.env[name] ?? assert.fail(`${name} is not set`);
const url = env("NODE_URL");
const key = env("ADMIN_KEY");
const skein = new Skein({ url, key });
const lossy = new Skein({ url: env("LOSSY_URL"), key });

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

const text = (events: StreamEvent[]): string =>
  events.reduce((shown, event) => (event.type === "reset" ? "" : event.type === "text" ? shown + event.text : shown), "");

const refused = (code: ErrorCode, status?: number) => (error: unknown) =>
  error instanceof SkeinError && error.code === code && error.status === status;

test("a conversation is run, followed up, scored and forked", async () => {
  const thread = await skein.run("One");
  assert.equal(thread.answer, "You said: One");
  const { last_event_id: after } = await skein.messages(thread.id);
  assert.deepEqual(await all(skein.stream(thread.id, { after: (await all(skein.stream(thread.id))).at(-1)?.id })), []);
  await skein.send(thread.id, "Two");
  assert.equal(text(await all(skein.stream(thread.id, { after }))), "You said: Two");
  assert.equal((await skein.score(thread.id, 0, { note: "Wrong" })).score, 0);
  assert.equal((await skein.fork(thread.id, { at: 1 })).fork_of, thread.id);
});

test("work is done once when every first reply is lost", async () => {
  const labels = { "case": "lost & found=1" };
  const { id, question } = await lossy.run("ask", { labels });
  assert.equal(question, "Which order?");
  await lossy.send(id, "refund");
  await lossy.wait(id);
  const [approval] = await all(lossy.approvals({ labels }));
  assert.ok(approval);
  await lossy.approve(approval.id);
  assert.match((await lossy.wait(id)).answer ?? "", /refund 1\b/);
  await assert.rejects(lossy.deny(approval.id), refused("conflict", 409));
  assert.equal((await skein.messages(id)).messages.filter((message) => message.text === "refund").length, 1);
  assert.equal((await all(skein.threads({ labels }))).length, 1);
  await assert.rejects(lossy.post("/v1/keys", { name: "once", role: "client" }), refused("unavailable"));
});

test("run outlasts the node's time for one wait", async () => {
  assert.equal((await lossy.run("slow")).answer, "You said: slow");
});

test("a stream that is cut in mid-event misses nothing and repeats nothing", async () => {
  const goal = "naïve \u2028 \u0085 🧶\ndata: {}\n\nend";
  const { id } = await skein.submit(goal, { history: [{ role: "user", text: "🧶".repeat(50_000) }, { role: "assistant", text: "Yarn." }] });
  const events = await all(lossy.stream(id));
  assert.equal(text(events), `You said: ${goal}`);
  assert.deepEqual(events.flatMap((event) => (event.type === "message" ? [event.message.text] : [])), ["🧶".repeat(50_000), "Yarn.", goal]);
});

test("a stream goes on through a SIGKILL in mid-reply", async () => {
  const { id } = await skein.submit("crash");
  const events: StreamEvent[] = [];
  for await (const event of skein.stream(id)) {
    events.push(event);
    if (event.type === "text" && text(events) === "First try ") await fetch(env("KILL_URL"));
  }
  assert.equal(text(events), "Second try, whole.");
  assert.deepEqual(events.map((event) => event.type).filter((type) => type !== "text"), ["message", "reset", "settled"]);
});

test("lists go through every page", async () => {
  const labels = { case: "pages" };
  const threads = await Promise.all([1, 2, 3].map(() => skein.run("refund", { labels })));
  assert.deepEqual((await all(skein.threads({ labels, limit: 2 }))).map(({ id }) => id).sort(), threads.map(({ id }) => id).sort());
  const approvals = await all(skein.approvals({ labels, limit: 2, oldest_first: true }));
  assert.equal(approvals.length, 3);
  const denied = await skein.deny(approvals[0]?.id ?? "", { reason: "Too late" });
  assert.match((await skein.wait(denied.id)).answer ?? "", /Too late/);
  assert.equal((await skein.get("/v1/stats", { labels })).groups[0]?.threads, 3);
});

test("a token reaches its owner's attachments, and is replaced when it is refused", async () => {
  const backend = new Skein({ url, key: (await skein.post("/v1/keys", { name: "web", role: "client" })).key });
  let minted = 0;
  const mint = async (): Promise<string> => {
    if (minted++ > 0) await skein.send(id, "Still there?");
    return (await (minted > 1 ? skein : backend).createToken("alice")).token;
  };
  const alice = new Skein({ url, key: mint });
  const picture = await readFile(env("PICTURE"));
  const { id, answer, attachments: [file] = [] } = await alice.run("Look", { attachments: [await attach(new File([picture], "a.png"))] });
  assert.equal(answer, `I see ${String(picture.length)} bytes.`);
  assert.equal(file?.name, "a.png");
  assert.deepEqual(Buffer.from(await (await alice.attachment(id, file.hash ?? "")).arrayBuffer()), picture);
  const bob = new Skein({ url, key: (await skein.createToken("bob")).token });
  await assert.rejects(all(bob.stream(id)), refused("not_found", 404));

  // Revoking the key ends the open stream, which then asks for a token and goes on.
  for await (const event of alice.stream(id, { follow: true })) {
    if (event.type !== "settled") continue;
    if (event.thread.answer === "You said: Still there?") break;
    await fetch(`${url}/v1/keys/web`, { method: "DELETE", headers: { Authorization: `Bearer ${key}` } });
  }
  assert.equal(minted, 2);
});

test("an abort ends a stream with its reason", async () => {
  const controller = new AbortController();
  const { id } = await skein.run("Hello");
  await assert.rejects(async () => {
    for await (const event of skein.stream(id, { follow: true, signal: controller.signal })) {
      if (event.type === "settled") setImmediate(() => { controller.abort(new Error("enough")); });
    }
  }, /enough/);
});

test("errors name their cause", async () => {
  await assert.rejects(skein.run("Hello", { agent: "nobody" }), /nobody/);
  await assert.rejects(skein.thread("."), refused("invalid"));
  await assert.rejects(skein.thread("a/messages"), refused("invalid", 400));
  await assert.rejects(new Skein({ url, key: "wrong" }).run("Hello"), refused("unauthorized", 401));
  await assert.rejects(new Skein({ url, key: "two\nlines" }).run("Hello"), /not a key/);
  await assert.rejects(new Skein({ url: env("BROKEN_URL"), key, retryFor: 0 }).run("Hello"), refused("unavailable", 502));
  assert.equal((await new Skein({ url: [env("BROKEN_URL"), `${url}/v1/`], key: `${key}\n` }).run("Hello")).status, "completed");
  const limited = new Skein({ url, key: (await skein.createToken("limited")).token });
  await limited.submit("Hello");
  await assert.rejects(limited.submit("Hello"), (error) => error instanceof SkeinError && error.code === "over_limit" && error.retryAfter > 30);
});
