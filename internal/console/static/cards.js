// This guards the cards of approvals, and shows what became of them.

import { say } from "./notice.js";

// settle replaces a card's buttons with its outcome, and keeps its size. A card that has only dropped off the page stays as it is.
export async function settle(card) {
  if (card.dataset.final) return;
  const response = await fetch(`/approvals/${card.dataset.approval}`).catch(() => {});
  // 202 says that the call was approved and has no result yet, so the card will ask again.
  if (response?.status !== 200 && response?.status !== 202) return;
  const outcome = await response.text();
  if (card.dataset.final) return;
  if (response.status === 200) card.dataset.final = "yes";
  const footer = card.querySelector("footer");
  const hadFocus = footer.contains(document.activeElement);
  footer.style.minHeight ||= `${footer.getBoundingClientRect().height}px`;
  [footer.textContent, footer.tabIndex] = [outcome, -1];
  if (hadFocus) footer.focus({ preventScroll: true });
  card.classList.add("settled");
  const header = card.querySelector("header");
  header.style.minHeight ||= `${header.getBoundingClientRect().height}px`;
  header.querySelector(".pill").textContent = "closed";
}

// settleMissing settles the cards that the server no longer sends.
export function settleMissing(sent) {
  for (const card of document.querySelectorAll("[data-approval]")) if (!sent.has(card.id)) settle(card);
}

// movedAt holds when an update last moved a card's buttons, as text that grows above them would.
const movedAt = new WeakMap();
const settlingTime = 2000;

export function noteMoves(update) {
  const top = (footer) => footer.getBoundingClientRect().top;
  const before = [...document.querySelectorAll("[data-approval] footer")].map((footer) => [footer, top(footer)]);
  // What is above the cards may grow, but not shrink.
  const heading = before.length > 0 && document.getElementById("title");
  if (heading) heading.style.minHeight = `${heading.getBoundingClientRect().height}px`;
  update();
  for (const [footer, was] of before) if (Math.abs(top(footer) - was) > 8) movedAt.set(footer, performance.now());
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button[name]");
  if (!button) return;
  // The second half of a double click would land on the button that has taken the first one's place.
  if (event.detail > 1) return event.preventDefault();
  if (performance.now() - movedAt.get(button.closest("footer")) < settlingTime) {
    say("The page has just moved, so nothing was decided. Check the call, and click again.", "bad");
    event.preventDefault();
  }
});
