// The customer's page. It talks to skein itself, with a token from the backend, and draws everything from the thread's stream.
import { attach, Skein } from "skein-client";
import { add, backend, find, showError } from "./shared.js";

/** @import { Attachment, StreamEvent, Token } from "skein-client" */

const log = find("#log");
const signIn = async () => /** @type {Token & { url: string }} */ (await backend("/token"));

/** @type {Skein} */
let skein;
let threadId = "";
let watching = new AbortController();

async function start() {
  const { url, owner } = await signIn();
  find("#user").textContent = owner;
  skein = new Skein({ url, key: async () => (await signIn()).token, retryFor: 300 });
  const { value: latest } = await skein.threads({ limit: 1 }).next();
  openChat(latest?.id);
  find("#send").disabled = false;
}

function openChat(id = "") {
  watching.abort();
  watching = new AbortController();
  threadId = id;
  log.replaceChildren();
  if (id) watch(watching.signal).catch(showError);
}

/** @param {AbortSignal} signal */
async function watch(signal) {
  for await (const event of skein.stream(threadId, { follow: true, signal })) {
    show(event);
    log.scrollTop = log.scrollHeight;
  }
}

/** @param {number} reply */
function bubbleOf(reply) {
  const id = `reply-${String(reply)}`;
  return document.getElementById(id) ?? Object.assign(add(log, "p", "", "assistant"), { id });
}

/** @param {StreamEvent} event */
function show(event) {
  switch (event.type) {
    case "message": {
      const bubble = add(log, "p", event.message.text, event.message.role);
      for (const file of event.message.attachments ?? []) showPicture(add(bubble, "img"), file).catch(showError);
      break;
    }
    case "text":
      bubbleOf(event.reply).append(event.text);
      break;
    case "reset":
      bubbleOf(event.reply).remove();
      break;
    case "wait":
      if (event.wait.question) add(log, "p", event.wait.question, "assistant");
      if (event.wait.approvals) add(log, "p", "Waiting for a manager", "note");
      break;
    case "decision":
      add(log, "p", event.decision.approved ? "A manager approved the refund" : "A manager declined the refund", "note");
      break;
    case "settled":
      if (event.thread.status === "failed") add(log, "p", "Something went wrong. Please write again, or start a new chat.", "note");
  }
}

/**
 * @param {HTMLImageElement} image
 * @param {Attachment} file
 */
async function showPicture(image, { name = "", hash = "" }) {
  image.alt = name;
  image.onload = () => {
    URL.revokeObjectURL(image.src);
    log.scrollTop = log.scrollHeight;
  };
  image.src = URL.createObjectURL(await skein.attachment(threadId, hash));
}

async function send() {
  const text = find("#text").value;
  const attachments = await Promise.all([...(find("#file").files ?? [])].map((file) => attach(file)));
  if (!text.trim() && attachments.length === 0) return;
  if (threadId) {
    await skein.send(threadId, text, { attachments });
  } else {
    openChat((await skein.submit(text, { agent: "support", attachments })).id);
  }
  find("#text").value = find("#file").value = find("#error").textContent = "";
}

find("form").onsubmit = (event) => {
  event.preventDefault();
  find("#send").disabled = true;
  send().catch(showError).finally(() => { find("#send").disabled = false; });
};
find("#new").onclick = () => { openChat(); };
start().catch(showError);
