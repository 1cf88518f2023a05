// Everything on the page is built here, from elements and text nodes. No data is ever parsed as markup.

const svgTags = ['svg', 'polyline', 'polygon'];
const handlers = ['onclick', 'oninput', 'onsubmit'];

// el makes an element. An attribute that is false or undefined is left out.
export function el(tag, attributes, ...children) {
  const node = svgTags.includes(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (handlers.includes(name)) node[name] = value;
    else if (value !== false && value !== undefined) node.setAttribute(name, value);
  }
  for (const child of toNodes(children)) node.append(child);
  return node;
}

// An absent child becomes an empty text, so that its siblings keep their places when it comes and goes.
const toNodes = children => children.flat(Infinity).map(child => child instanceof Node ? child : new Text(child || ''));

const keyOf = node => node?.dataset?.key;

// show gives a parent new children by changing only what differs, so that a refresh takes away no selection,
// focus or click. An element with a data-key is only ever updated from one with the same key.
export function show(parent, ...children) {
  const wanted = toNodes(children);
  const wantedKeys = new Set(wanted.map(keyOf));
  const kept = new Map();
  for (const old of [...parent.children].filter(keyOf)) {
    if (wantedKeys.has(keyOf(old))) kept.set(keyOf(old), old);
    else old.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const old = keyOf(node) ? kept.get(keyOf(node)) : !keyOf(next) && next;
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old || node, next);
    if (old) update(old, node);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, node) {
  if (old.nodeName !== node.nodeName) {
    old.replaceWith(node);
  } else if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
  } else {
    const isNewValue = old instanceof HTMLInputElement && old.defaultValue !== node.defaultValue;
    if (isNewValue && old !== document.activeElement) old.value = node.value;
    copyAttributes(old, node);
    show(old, [...node.childNodes]);
  }
}

function copyAttributes(old, node) {
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const name of handlers) old[name] = node[name];
}

// isBeingRead reports whether the user points at an element, or has the focus or a selection in it.
export function isBeingRead(element) {
  const selection = getSelection();
  return element.matches(':hover, :focus-within') || (!selection.isCollapsed && selection.containsNode(element, true));
}
