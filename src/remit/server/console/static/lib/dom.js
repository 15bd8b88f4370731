// Building the page. A string only ever becomes a text node, so no text is markup.

/** `h("a.quiet", {href, onclick}, ...children)`. Attributes and children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name === "value" && tag === "textarea") element.value = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) element.append(child);
  return element;
}

/** For what has just appeared or moved: a click that was meant for what stood there before does nothing. */
export function settle(element) {
  element.animate({ pointerEvents: ["none", "none"] }, 600);
  return element;
}

const FOCUSABLE = "a, button, summary";
const drawn = new WeakMap();

/**
 * Make `parent` hold these parts, each `[key, data, draw]`. A part is drawn again only when its data changes, so
 * that an update takes nobody's typing, selection or focus. `draw` may give null.
 */
export function sync(parent, parts) {
  const before = drawn.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  let refocus = null;
  for (const [key, data, draw] of parts) {
    const old = before.get(key);
    const print = JSON.stringify(data);
    const element = old && old.print === print ? old.element : draw(data) || null;
    after.set(key, { print, element });
    if (!old?.element || !element || old.element === element) continue;
    const details = element.querySelectorAll("details");
    old.element
      .querySelectorAll("details")
      .forEach((each, n) => each.open && details[n]?.toggleAttribute("open", true));
    const twin = [...element.querySelectorAll(FOCUSABLE)][
      [...old.element.querySelectorAll(FOCUSABLE)].indexOf(focused)
    ];
    // Never onto another button: the next key press would do what nobody chose.
    if (twin && (twin.tagName !== "BUTTON" || twin.textContent === focused.textContent)) refocus = twin;
  }
  drawn.set(parent, after);
  const wanted = new Set([...after.values()].map((part) => part.element).filter(Boolean));
  const hadFocus = parent.contains(focused);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const element of wanted) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  if (hadFocus && !focused.isConnected) {
    if (!refocus) parent.tabIndex = -1;
    (refocus ?? parent).focus({ preventScroll: true });
  }
}
