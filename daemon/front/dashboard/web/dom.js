// Building the page. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Content */
/** @typedef {Record<string, string | number | boolean | undefined | EventListener>} Attributes */

// Controls but tab and newline, and the marks that reorder text: both can disguise a name.
const INVISIBLE = /[^\P{Cc}\t\n]|\p{Bidi_Control}/gu;

/** @param {Content[]} contents */
function nodes(contents) {
  const spell = (/** @type {string} */ character) =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

  return contents
    .flat()
    .filter((leaf) => leaf || leaf === 0)
    .map((leaf) => (leaf instanceof Node ? leaf : new Text(`${leaf}`.replace(INVISIBLE, spell))));
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes a function listens: `onclick` to clicks
 * @param {Content[]} contents
 */
function fill(element, attributes, contents) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...nodes(contents));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} contents
 */
export function h(tag, attributes = {}, ...contents) {
  return fill(document.createElement(tag), attributes, contents);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} contents
 */
export function svg(tag, attributes, ...contents) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, contents);
}

/**
 * But for their children, and for what the reader has unfolded.
 * @param {Node} shown
 * @param {Node} wanted
 */
function isAlike(shown, wanted) {
  const bare = shown.cloneNode();

  if (bare instanceof HTMLDetailsElement) bare.open = false;
  return bare.isEqualNode(wanted.cloneNode());
}

/**
 * Gives PARENT these contents, and keeps each element whose tag and attributes are the same, so
 * that focus, selection and typed text last. A kept element keeps its listeners too: what they act
 * on must show in its attributes, or in an ancestor's.
 * @param {Node} parent
 * @param {Content[]} contents
 */
export function update(parent, ...contents) {
  const before = [...parent.childNodes];
  const after = nodes(contents);

  after.forEach((node, i) => {
    if (!before[i]) parent.appendChild(node);
    else if (isAlike(before[i], node)) update(before[i], [...node.childNodes]);
    else before[i].replaceWith(node);
  });
  before.slice(after.length).forEach((node) => node.remove());
}
