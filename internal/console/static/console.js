// Every page works without the scripts. They keep it live, and send its forms without leaving it.

import "./forms.js";
import "./thread.js";
import { poll, refresh } from "./live.js";
import { say } from "./notice.js";

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page on plain HTTP, beyond this machine, has only the old way.
  document.addEventListener("copy", (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault()), { once: true });
  if (!document.execCommand("copy")) throw new Error("refused");
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  copy(button.dataset.copy || button.nextElementSibling.textContent).then(
    () => say("Copied"),
    () => say("The browser did not let this page copy. Select the text instead.", "bad"),
  );
});

// Behind a proxy, the node does not know the address that people reach it by.
for (const link of document.querySelectorAll("[data-link]")) link.textContent = `${location.origin}/${new URL(link.textContent).search}`;

// A status tab keeps the filters that were typed but not yet applied.
document.getElementById("statuses")?.addEventListener("click", (event) => {
  if (!event.target.href || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const filters = document.getElementById("filters");
  filters.elements.status.value = new URL(event.target.href).searchParams.get("status") ?? "";
  filters.submit();
});

document.getElementById("withheld")?.addEventListener("click", async () => {
  await refresh({ asked: true });
  scrollTo(0, 0);
});

const sections = document.getElementById("sections");
if (sections) sections.scrollLeft = (sections.querySelector("[aria-current]")?.offsetLeft ?? 0) - sections.clientWidth / 2;

// A page that reports a mistake stays as it is. One that reports an outage comes back.
if (!document.getElementById("problem") || document.querySelector("[data-passing]")) poll();
