// This sends forms without leaving the page, so that one that is refused keeps what was typed.

import { settle } from "./cards.js";
import { refresh } from "./live.js";
import { read, say } from "./notice.js";

// A [data-keep] field keeps its text for as long as the tab is open, across the pages that have it.
const storageKey = (field) => `${field.form.getAttribute("action")} ${field.name}`;
const remember = (field) => sessionStorage.setItem(storageKey(field), field.value);

if (!document.getElementById("sections")) sessionStorage.clear(); // signed out
for (const field of document.querySelectorAll("[data-keep]")) {
  const kept = sessionStorage.getItem(storageKey(field));
  if (kept && (!field.options || [...field.options].some((option) => option.value === kept))) field.value = kept;
  field.addEventListener("input", () => remember(field));
}

// clear empties a form, apart from what was typed while it was on its way.
function clear(form, sent) {
  const box = form.querySelector("textarea[data-keep]");
  const typed = box?.value;
  form.reset();
  if (box) box.value = typed.startsWith(sent) ? typed.slice(sent.length).trimStart() : typed;
  form.querySelectorAll("[data-keep]").forEach(remember);
}

// keys holds a form's idempotency key from when it is first sent until a reply arrives. So if a reply is lost, sending it again is safe.
const keys = new WeakMap();

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  body.set("key", keys.get(form));
  const box = form.querySelector("textarea[data-keep]");
  const sent = box?.value;
  const done = submitter?.dataset.done ?? form.dataset.done;
  box?.focus({ preventScroll: true });

  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const page = await read(response);
  keys.delete(form);
  clear(form, sent);
  const to = new URL(response.url);
  if (to.pathname !== location.pathname && !form.closest("[data-approval]")) return location.assign(to);
  say(done ?? page.getElementById("notice").textContent);
  form.dispatchEvent(new Event("sent"));
  await refresh();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const card = form.closest("[data-approval]");
  form.ariaBusy = "true";
  try {
    await send(form, event.submitter);
  } catch (error) {
    say(error instanceof TypeError ? "The node did not answer. It is safe to try again: nothing is done twice." : error.message, "bad");
  } finally {
    if (card) await settle(card);
    form.ariaBusy = null;
  }
});

// Enter sends a message, as in any chat, unless the keyboard is on the screen. Ctrl-Enter sends any other text.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("textarea:not([name=arguments])")) return;
  const chatting = event.target.form.id === "steer" && !event.shiftKey && !matchMedia("(pointer: coarse)").matches;
  if (!chatting && !event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});
