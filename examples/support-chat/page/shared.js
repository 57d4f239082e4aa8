/**
 * Calls the shop's backend, signed in by the secret in the page's link.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<unknown>}
 */
export async function backend(path, body = {}) {
  const response = await fetch(path, { method: "POST", headers: { Authorization: `Bearer ${location.hash.slice(1)}` }, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLInputElement} */ (document.querySelector(selector));

/**
 * Adds an element. Its text stays text, whatever a customer or a model wrote.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 */
export function add(parent, tag, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }));
}

/** @param {unknown} error */
export function showError(error) {
  if (error instanceof Error && error.name !== "AbortError") find("#error").textContent = error.message;
}

// Another person's link differs only in its fragment, which does not load the page by itself.
addEventListener("hashchange", () => { location.reload(); });
