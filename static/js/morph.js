// Makes an element match a fresh copy by changing only what differs, so that focus, scroll positions,
// selected text, ticked boxes and open details all survive. Children are paired by id, or else by order.

// The user sets `open`, and shell.js sets a time's `title`.
const belongsToBrowser = (element, name) => name === "open" || (name === "title" && element.tagName === "TIME");

function syncAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !belongsToBrowser(element, name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value && !belongsToBrowser(element, name)) element.setAttribute(name, value);
  }
}

const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
const isInUse = (element) => [document.activeElement, getSelection().anchorNode].some((node) => element.contains(node));

export function morph(element, fresh) {
  if (element.nodeType !== Node.ELEMENT_NODE) {
    if (element.nodeValue !== fresh.nodeValue) element.nodeValue = fresh.nodeValue;
    return;
  }
  if (fresh.hasAttribute("data-unchanged")) return;
  syncAttributes(element, fresh);
  const unpaired = new Map();
  for (const child of element.childNodes) {
    if (!unpaired.has(keyOf(child))) unpaired.set(keyOf(child), []);
    unpaired.get(keyOf(child)).push(child);
  }
  const wanted = [...fresh.childNodes].map((freshChild) => {
    const child = unpaired.get(keyOf(freshChild))?.shift();
    if (child) morph(child, freshChild);
    return child ?? freshChild;
  });
  for (const child of [...unpaired.values()].flat()) child.remove();
  // Moving an element drops the focus and the selection in it, so the others and all text go around such a one.
  let nextElement = element.firstElementChild;
  for (const child of wanted.filter((node) => node.nodeType === Node.ELEMENT_NODE)) {
    if (child === nextElement || (child.parentNode === element && isInUse(child))) nextElement = child.nextElementSibling;
    else element.insertBefore(child, nextElement);
  }
  wanted.reduceRight((following, child) => {
    const isMisplaced = child.parentNode !== element || child.nextSibling !== following;
    if (child.nodeType !== Node.ELEMENT_NODE && isMisplaced) element.insertBefore(child, following);
    return child;
  }, null);
}
