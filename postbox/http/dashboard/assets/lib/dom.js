// Elements are built here and nowhere else.
// Strings only ever become text nodes or attribute values.
const HANDLERS = [
  "onclick",
  "onchange",
  "onsubmit",
  "onpointermove",
  "onpointerleave",
  "onkeydown",
  "onblur",
];

export const h = (tag, props, ...children) => fill(document.createElement(tag), props, children);
export const svg = (tag, props, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);

const isSet = (value) => value !== null && value !== undefined && value !== false;

function fill(element, props, children) {
  for (const [name, value] of Object.entries(props ?? {}).filter(([, value]) => isSet(value))) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(isSet));
  return element;
}

/**
 * Changes only what differs, so that focus, scrolling, open details and half-filled forms survive a
 * refresh.
 */
export function patch(parent, content) {
  const fresh = [...h("div", null, content).childNodes];
  const keyOf = (node) => node?.dataset?.key;
  const wanted = new Set(fresh.map(keyOf));
  for (const old of [...parent.children]) if (keyOf(old) && !wanted.has(keyOf(old))) old.remove();
  const keyed = new Map([...parent.children].map((old) => [keyOf(old), old]));
  fresh.forEach((node, place) => {
    const here = parent.childNodes[place] ?? null;
    const old = keyOf(node) ? keyed.get(keyOf(node)) : !keyOf(here) && here;
    const kept = old && old.nodeName === node.nodeName ? update(old, node) : node;
    if (kept !== here) parent.insertBefore(kept, here);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function update(old, node) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
  } else if (old.nodeName !== "FORM") {
    for (const name of new Set([...old.getAttributeNames(), ...node.getAttributeNames()])) {
      const value = node.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (name === "style") old.style.cssText = node.style.cssText;
      else if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    for (const name of HANDLERS) old[name] = node[name];
    patch(old, [...node.childNodes]);
  }
  return old;
}
