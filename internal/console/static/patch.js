// patch makes an element look like a fresh copy from the server, by the smallest changes. Nodes stay
// where they are, and so keep their focus, selection, scroll position and whatever was typed in them.

export const isCard = (node) => node.matches?.("[data-approval]");

// The visitor, or a script, owns these.
const localAttributes = ["open", "aria-busy", "style"];
const keyOf = (element) => element.id || `${element.nodeName}.${element.classList[0]}`;

// served holds the HTML that an element was last patched to.
const served = new WeakMap();

// Each option applies to the element's own children:
//   keep(child) says that a child stays though the server no longer sends it;
//   add(child) places a new child, instead of where the server has it.
export function patch(element, fresh, options = {}) {
  for (const { name } of [...element.attributes]) if (!fresh.hasAttribute(name) && !localAttributes.includes(name)) element.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (element.getAttribute(name) !== value && !localAttributes.includes(name)) element.setAttribute(name, value);
  patchChildren(element, fresh, options);
}

function patchChild(element, fresh) {
  const html = fresh.outerHTML;
  if (served.get(element) === html || element.matches(".settled")) return;
  served.set(element, html);
  patch(element, fresh);
}

function patchChildren(parent, fresh, { keep = () => false, add }) {
  const unclaimed = Map.groupBy(parent.children, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [node, node instanceof Element ? unclaimed.get(keyOf(node))?.shift() : undefined]);
  const dropped = new Set([...unclaimed.values()].flat());
  for (const element of dropped) if (!keep(element)) element.remove();

  let next = parent.firstChild;
  const advance = () => {
    const passed = next;
    next = next.nextSibling;
    return passed;
  };
  for (const [node, old] of pairs) {
    if (!(node instanceof Element)) {
      if (next instanceof Text) patchText(advance(), node.data);
      else if (!add) parent.insertBefore(node, next);
      continue;
    }
    while (next instanceof Text || dropped.has(next)) {
      const passed = advance();
      if (passed instanceof Text) passed.remove();
    }
    if (old) patchChild(old, node);
    if (old && old === next) advance();
    else if (!add) parent.insertBefore(old ?? node, next);
    else if (!old) add(node);
  }
  while (next) {
    const passed = advance();
    if (passed instanceof Text) passed.remove();
  }
}

// Appending, unlike replacing, keeps a selection in text that is still being written.
function patchText(text, data) {
  if (data.startsWith(text.data)) text.appendData(data.slice(text.length));
  else text.data = data;
}
