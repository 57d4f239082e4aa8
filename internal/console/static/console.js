// Every page works without this script. It keeps a page live by asking the
// server for it again, and swapping in the children of [data-live] that differ.

const notice = document.getElementById("notice");
const slider = document.getElementById("slider");

// served holds an element's HTML as the server wrote it, before a visitor opened or typed anything.
const served = new WeakMap();

function adopt(element) {
  served.set(element, element.outerHTML);
  return element;
}

function patch(region, fresh) {
  if ("steady" in region.dataset) return patchSteady(region, fresh);
  const old = [...region.children];
  const unchanged = Map.groupBy(old, (element) => served.get(element));
  const wanted = [...fresh.children].map((element) => {
    const same = unchanged.get(element.outerHTML)?.shift();
    if (same) return same;
    adopt(element);
    const before = document.getElementById(element.id);
    if (before?.querySelector("details[open]")) element.querySelector("details")?.toggleAttribute("open", true);
    return element;
  });
  for (const element of old) if (!wanted.includes(element)) element.remove();
  wanted.forEach((element, i) => {
    if (region.children[i] !== element) region.insertBefore(element, region.children[i] ?? null);
  });
  region.toggleAttribute("data-slow", "slow" in fresh.dataset);
}

const mostCards = 200;
const isCard = (element) => "approval" in element.dataset;

// patchSteady updates a region that holds approvals. So that no call slides under a click that was
// meant for another, a card is never removed or moved, and whatever is new goes last.
function patchSteady(region, fresh) {
  const identity = (element) => (isCard(element) ? element.id : (served.get(element) ?? element.outerHTML));
  const added = new Map([...fresh.children].map((element) => [identity(element), element]));
  for (const element of [...region.children]) {
    if (added.delete(identity(element))) delete element.dataset.checked;
    else if (!isCard(element)) element.remove();
    else if (!element.dataset.checked) settle(element);
  }
  for (const element of added.values()) {
    if (region.children.length >= mostCards) return say("Reload the page to see newer approvals.", "full");
    region.append(adopt(element));
  }
}

// settle replaces a card's buttons with its outcome, and keeps its size. A card that has only dropped off the newest page stays as it is.
async function settle(card) {
  if (card.matches(".settled")) return;
  card.dataset.checked = "yes";
  const response = await fetch(`/approvals/${card.dataset.approval}`).catch(() => {});
  if (response?.status === 204) return;
  if (response?.status !== 200 && response?.status !== 404) return delete card.dataset.checked;
  const outcome = response.ok ? await response.text() : "The thread has been deleted";
  card.style.height = `${card.getBoundingClientRect().height}px`;
  card.classList.add("settled");
  card.querySelector("footer").textContent = outcome;
  card.querySelector(".pill").textContent = "closed";
}

// movedAt holds when an update last moved a card's buttons, as a heading above them that wraps would.
const movedAt = new WeakMap();
const settlingTime = 2000;

function watchingCards(update) {
  const top = (footer) => footer.getBoundingClientRect().top;
  const before = [...document.querySelectorAll("[data-approval] footer")].map((footer) => [footer, top(footer)]);
  // What is above the cards may grow, but not shrink.
  const heading = before.length > 0 && document.getElementById("title");
  if (heading) heading.style.minHeight = `${heading.getBoundingClientRect().height}px`;
  update();
  for (const [footer, was] of before) if (Math.abs(top(footer) - was) > 8) movedAt.set(footer, performance.now());
}

function showTimes() {
  const words = new Intl.RelativeTimeFormat("en", { style: "narrow" });
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at - Date.now()) / 1000;
    const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, length]) => Math.abs(seconds) >= length) ?? [];
    const text = unit ? words.format(Math.trunc(seconds / length), unit) : seconds > 5 ? "in under 1m" : "just now";
    if (time.textContent !== text) [time.textContent, time.title] = [text, at.toLocaleString()];
  }
}

function say(text, kind) {
  [notice.textContent, notice.hidden, notice.dataset.kind] = [text, !text, kind];
}

async function read(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error((page.getElementById("problem") ?? page.body).textContent);
  return page;
}

const explain = (error) => (error instanceof TypeError ? "The node does not answer." : error.message);

let tag = "";
let loading = false;
let stale = false;

// refresh has one request in flight at a time, and ends on the latest address.
async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  try {
    while (stale) {
      stale = false;
      const response = await fetch(location.href, { headers: { "If-None-Match": tag } });
      // The session has ended, perhaps in another tab. The page must not go on showing what it could see.
      if (response.status === 401) return location.reload();
      if (response.status !== 304) {
        const page = await read(response);
        watchingCards(() => show(page));
      }
      tag = response.headers.get("ETag") ?? tag;
    }
    if (notice.dataset.kind === "live") say("");
  } catch (error) {
    say(explain(error), "live");
  }
  loading = false;
  watchingCards(showTimes);
}

function show(page) {
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  if (slider && !stale) {
    const fresh = page.getElementById("slider");
    [slider.max, slider.value] = [fresh.max, fresh.value];
  }
}

function inspect(seq) {
  history.replaceState(null, "", seq ? `?at=${seq}` : location.pathname);
  return refresh();
}

// At its end, the slider follows a live thread again.
slider?.addEventListener("input", () => inspect(slider.value === slider.max ? "" : slider.value));

// A fork is of the event on show, so a live thread must not move on under the form.
document.getElementById("fork")?.addEventListener("toggle", () => inspect(slider.value));

document.addEventListener("click", async (event) => {
  if (notice.dataset.kind === "form") say("");
  // The second half of a double click would land on the button that has taken the first one's place.
  if (event.detail > 1 && event.target.closest("button")) return event.preventDefault();
  if (event.target.closest("button") && performance.now() - movedAt.get(event.target.closest("footer")) < settlingTime) {
    say("The page has just moved, so nothing was decided. Check the call, and click again.", "form");
    return event.preventDefault();
  }
  const link = event.target.closest('a[href^="?at="]');
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  await inspect(link.getAttribute("href").slice("?at=".length));
  document.querySelector(".story .current")?.scrollIntoView({ block: "nearest" });
});

// keys holds a form's idempotency key from when it is first sent until a reply arrives. So if a reply is lost, sending it again is safe.
const keys = new WeakMap();

// A form that is refused keeps what was typed, and one on its way cannot be sent twice.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  body.set("key", keys.get(form));
  const card = form.closest("[data-approval]");
  form.inert = true;
  try {
    const response = await fetch(form.action, { method: "POST", body });
    await read(response);
    keys.delete(form);
    form.reset();
    if (new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
    history.replaceState(null, "", response.url);
    await refresh();
  } catch (error) {
    say(error instanceof TypeError ? "The node did not answer. It is safe to try again: nothing is done twice." : error.message, "form");
  } finally {
    if (card) await settle(card);
    form.inert = false;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea:not([name=arguments])")) event.target.form.requestSubmit();
});

async function poll() {
  if (!document.hidden && !loading) await refresh();
  setTimeout(poll, document.querySelector("[data-slow]") ? 3000 : 1000);
}

document.querySelectorAll("[data-live] > *").forEach(adopt);
showTimes();
if (!document.getElementById("problem")) setTimeout(poll, 1000);
