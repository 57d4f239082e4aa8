// A thread's page follows the conversation, shows a reply as it is written, and has a slider over the events.

import { hooks, refresh, show } from "./live.js";
import { read } from "./notice.js";

const draftEvery = 150;
const nearEnd = 32;
const scroller = document.getElementById("scroller");
const slider = document.getElementById("slider");
const latest = document.getElementById("latest");

const inspecting = () => new URLSearchParams(location.search).has("at");
const atEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < nearEnd;
const selecting = () => !getSelection().isCollapsed && scroller.contains(getSelection().anchorNode);
const typing = () => scroller.contains(document.activeElement) && document.activeElement.matches("input, textarea");
const following = () => atEnd() && !inspecting() && !selecting() && !typing();

function toEnd() {
  scroller.scrollTop = scroller.scrollHeight;
}

// reveal scrolls only the conversation. On a phone, the slider would otherwise leave the screen.
function reveal(entry, margin) {
  if (entry) scroller.scrollTop += entry.getBoundingClientRect().top - scroller.getBoundingClientRect().top - margin;
}

const revealCurrent = () => reveal(scroller.querySelector(".current"), scroller.clientHeight / 3);
const offerLatest = () => (latest.hidden = atEnd() && !inspecting());

// inspect shows the thread as of an event or, with "", as it is now.
async function inspect(seq) {
  history.replaceState(null, "", seq ? `?at=${seq}` : location.pathname);
  if (!seq) toEnd();
  const place = scroller.scrollTop;
  await refresh({ asked: true });
  if (inspecting() && scroller.querySelector(".current")) revealCurrent();
  else if (seq || scroller.scrollTop === place) toEnd(); // unless the reader has scrolled while the page loaded
  offerLatest();
}

async function watchDraft() {
  for (let tag = ""; ; await new Promise((resume) => setTimeout(resume, draftEvery))) {
    const writing = document.getElementById("activity").dataset.writing;
    if (!writing || document.hidden || document.body.matches(".offline")) continue;
    try {
      const response = await fetch(`${location.pathname}/draft?${writing}`, { headers: { "If-None-Match": tag } });
      if (response.status === 205) await refresh();
      if (response.status !== 200) continue;
      const part = await read(response);
      tag = response.headers.get("ETag") ?? "";
      if (writing === document.getElementById("activity").dataset.writing) show(part);
    } catch {
      // The next refresh of the whole page reports it.
    }
  }
}

if (scroller) {
  hooks.reading = () => !following();
  hooks.around = (update, page) => {
    const followed = following();
    update();
    if (followed) toEnd();
    offerLatest();
    const fresh = page.getElementById("slider");
    if (fresh) [slider.max, slider.value] = [fresh.max, inspecting() ? new URLSearchParams(location.search).get("at") : fresh.max];
  };
  scroller.addEventListener("scroll", offerLatest);
  latest.addEventListener("click", () => inspect(""));
  document.getElementById("steer").addEventListener("sent", () => inspect(""));

  // When the message box grows, or a keyboard opens, the end of the conversation stays in view.
  let height = scroller.clientHeight;
  new ResizeObserver(() => {
    if (scroller.scrollHeight - scroller.scrollTop - height < nearEnd) toEnd();
    height = scroller.clientHeight;
    offerLatest();
  }).observe(scroller);

  // At its end, the slider follows a live thread again.
  slider.addEventListener("input", () => inspect(slider.value === slider.max ? "" : slider.value));
  // The form of a fork, and whatever else is opened here, is about the event on show. A live thread must not move on under it.
  const inspector = document.querySelector(".inspector");
  inspector.addEventListener("toggle", (event) => event.target.open && !inspecting() && inspect(slider.value), { capture: true });
  inspector.addEventListener("reset", () => setTimeout(refresh, 0, { asked: true }));

  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="?at="]');
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    inspect(link.getAttribute("href").slice("?at=".length));
  });

  // A long answer opens at its start, unless the thread has gone on since.
  const answer = [...scroller.querySelectorAll(".entry:not(.note)")].at(-1);
  if (inspecting() && scroller.querySelector(".current")) revealCurrent();
  else if (answer?.matches(".answer")) reveal(answer, 8);
  else toEnd();
  offerLatest();
  watchDraft();
}
