// This keeps a page live, by asking the server for it again and patching each [data-live] region.

import { noteMoves, settleMissing } from "./cards.js";
import { offline, read } from "./notice.js";
import { isCard, patch } from "./patch.js";

const mostCards = 200;
// silenceTime is how long an answer may take before the page says that it is not live.
const silenceTime = 4000;

// A page's own script may replace these.
export const hooks = {
  // around runs an update, which it is given with the fresh page.
  around: (update) => update(),
  // reading reports whether the visitor has scrolled away from the end of a story.
  reading: () => false,
};

const isEdited = (field) => field.value !== field.defaultValue;

function inUse(region) {
  const selection = getSelection();
  return region.matches(":hover, :focus-within") || region.getBoundingClientRect().top < 0 || (!selection.isCollapsed && selection.containsNode(region, true));
}

// patchRegion reports whether it held something back. Asked says that the visitor asked for the change.
function patchRegion(region, fresh, asked) {
  const kind = region.dataset;
  let withheld = false;
  if ("pin" in kind && [...region.querySelectorAll("textarea")].some(isEdited)) return false;
  if ("list" in kind && !asked && region.querySelector("[id]") && inUse(region)) {
    patch(region, fresh, { keep: () => (withheld = true), add: () => (withheld = true) });
  } else if ("queue" in kind) {
    // So that no call slides under a click that was meant for another, a card is never removed or moved, and a new one goes last.
    patch(region, fresh, { keep: isCard, add: (card) => region.children.length < mostCards && region.append(card) });
  } else if ("story" in kind) {
    const reading = !asked && hooks.reading();
    patch(region, fresh, { keep: (child) => (isCard(child) ? !(asked && child.matches(".settled")) : reading && child.matches(".entry")) });
  } else {
    patch(region, fresh);
  }
  return withheld;
}

// show patches the regions that a page, or a part of one, has. It reports whether it held something back.
export function show(page, asked = false) {
  let withheld = false;
  noteMoves(() => hooks.around(() => {
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh && patchRegion(region, fresh, asked)) withheld = true;
    }
    showTimes();
  }, page));
  return withheld;
}

const words = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at - Date.now()) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
    const amount = Math.trunc(seconds / length);
    let text = unit === "second" && amount <= 0 ? "just now" : words.format(amount, unit);
    if ("elapsed" in time.dataset) text = amount < -1 || length > 1 ? `${-amount}${unit[0]}` : "";
    if (time.textContent !== text) [time.textContent, time.title] = [text, at.toLocaleString()];
  }
}

let tag = "";
let waiting = new Set();
let wanted;
let loading;

async function load(asked) {
  const address = location.href;
  const silence = setTimeout(offline, silenceTime, "the node has not answered for some seconds.");
  try {
    const response = await fetch(address, { headers: { "If-None-Match": asked ? "" : tag }, signal: AbortSignal.timeout(30_000) });
    // After a sign-out, the page must not go on showing what it could see. After an outage, it has nothing to patch.
    if (response.status === 401 || (response.ok && document.querySelector("[data-passing]"))) return location.reload();
    if (response.status === 304) {
      noteMoves(showTimes);
    } else {
      const page = await read(response);
      if (address !== location.href) return;
      waiting = new Set([...page.querySelectorAll("[data-approval]")].map((card) => card.id));
      const withheld = show(page, asked);
      document.getElementById("withheld")?.toggleAttribute("hidden", !withheld);
      tag = withheld ? "" : (response.headers.get("ETag") ?? "");
    }
    offline("");
    settleMissing(waiting);
  } catch (error) {
    if (!document.querySelector("[data-passing]")) offline(error instanceof TypeError || error instanceof DOMException ? "the node does not answer." : error.message);
  } finally {
    clearTimeout(silence);
  }
}

// refresh has one request in flight at a time, and returns once the page is as new as the call.
export function refresh({ asked = false } = {}) {
  wanted = { asked: asked || Boolean(wanted?.asked) };
  return (loading ??= (async () => {
    while (wanted) {
      const next = wanted;
      wanted = undefined;
      await load(next.asked);
    }
    loading = undefined;
  })());
}

export async function poll() {
  showTimes();
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  for (;;) {
    await new Promise((resume) => setTimeout(resume, document.querySelector("[data-slow]") ? 3000 : 1000));
    if (!document.hidden && !loading) await refresh();
  }
}
