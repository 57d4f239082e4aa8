// The manager's page. The approver's key stays in the backend, which passes the decisions on.
import { add, backend, find, showError } from "./shared.js";

/** @typedef {import("skein-client").Approval & { order: { number: number, item: string, cents: number } }} Refund */

const queue = find("#queue");

/** @param {Refund} refund */
function addCard({ id, owner = "", goal = "", arguments: given, order }) {
  const card = Object.assign(add(queue, "section"), { id });
  add(card, "h2", `$${(order.cents / 100).toFixed(2)} to ${owner}, for order ${String(order.number)} (${order.item})`);
  add(card, "p", `Customer: ${goal}\nAgent: ${/** @type {{ reason: string }} */ (given).reason}`);
  /** @param {string} path */
  const decide = (path) => () => backend(path, { id }).then(() => { card.remove(); }, showError);
  add(card, "button", "Approve").onclick = decide("/approve");
  add(card, "button", "Decline", "quiet").onclick = decide("/deny");
}

async function refresh() {
  const refunds = /** @type {Refund[]} */ (await backend("/approvals"));
  for (const card of [...queue.children]) {
    if (!refunds.some(({ id }) => id === card.id)) card.remove();
  }
  refunds.filter(({ id }) => !document.getElementById(id)).forEach(addCard);
}

function poll() {
  refresh().catch(showError).finally(() => setTimeout(poll, 1000));
}

poll();
