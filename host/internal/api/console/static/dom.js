// Builds elements, and brings the page up to date without losing focus or a selection.
// A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const svgTags = new Set(["svg", "g", "path", "circle", "rect", "line", "text", "title", "defs", "marker"]);
const handlers = /** @type {const} */ (["onclick", "oninput", "onsubmit"]);

/**
 * Escapes the characters that would hide or reorder text.
 * @param {string} text
 */
function escapeControls(text) {
  return text.replace(
    /(?![\t\n\r])[\p{Cc}\p{Bidi_Control}]/gu,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/**
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === "") return [];
  return [child instanceof Node ? child : new Text(escapeControls(String(child)))];
}

/**
 * Builds an element. Children that are false, null, undefined or "" are left out.
 * @param {string} selector A tag and its classes, such as "td.number". "svg:a" is SVG's link.
 * @param {Record<string, unknown>} attributes With data-key, `patch` matches the element by that key and not by its
 *   position.
 * @param {Children} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const inSVG = svgTags.has(tag) || tag.startsWith("svg:");
  const element = inSVG
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.replace("svg:", ""))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const name of classes) if (name) element.classList.add(name);
  element.append(...nodes(children));
  return element;
}

/** @param {Node} node */
const keyOf = (node) => `${node.nodeName} ${(node instanceof Element && node.getAttribute("data-key")) || ""}`;

/**
 * Gives an element these children, and reuses the existing children that have the same tag and key.
 * @param {Element} parent
 * @param {Child} children
 */
export function patch(parent, children) {
  const old = Map.groupBy(parent.childNodes, keyOf);
  const wanted = nodes(children).map((node) => {
    const kept = old.get(keyOf(node))?.shift();
    if (kept) update(kept, node);
    return kept ?? node;
  });
  for (const node of [...old.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Makes an existing node look like a fresh one. A field that has the focus keeps its value.
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (!isElement(old) || !isElement(fresh)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) Object.assign(old, { [name]: fresh[name] });
  const value = isField(fresh) && fresh.value;
  patch(old, [...fresh.childNodes]);
  if (isField(old) && value !== false && old !== document.activeElement) old.value = value;
}

/** @param {Node} node */
const isElement = (node) => node instanceof HTMLElement || node instanceof SVGElement;

/** @param {unknown} node */
export const isField = (node) =>
  node instanceof HTMLInputElement || node instanceof HTMLSelectElement || node instanceof HTMLTextAreaElement;
