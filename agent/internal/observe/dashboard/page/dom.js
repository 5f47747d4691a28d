// Functions that build and update the page. Text is always inserted as a text node,
// never as markup. A node that has not changed is left alone, so that focus,
// selections and scrolling survive each update.

import { explain } from "./agent.js";
import { escapeInvisible } from "./format.js";

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byIdAs(id, type) {
  const node = document.getElementById(id);
  if (!(node instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return node;
}

/** @param {string} id */
export const byId = (id) => byIdAs(id, HTMLElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.map((child) => (typeof child === "string" ? escapeInvisible(child) : child)));
  return node;
}

/** @type {(className: string, label: string, action: () => void) => HTMLButtonElement} */
export function button(className, label, action) {
  const node = element("button", className, label);
  node.addEventListener("click", action);
  return node;
}

/**
 * Shows a path so that its folders are cut short before its file name is.
 * @param {string} path
 */
export function pathNode(path) {
  const cut = path.lastIndexOf("/", path.length - 2);
  const folder = cut > 0 ? [element("span", "folder", path.slice(0, cut))] : [];
  const node = element("span", "path", ...folder, element("span", "base", path.slice(Math.max(0, cut))));
  node.title = escapeInvisible(path);
  return node;
}

/** @type {(node: Element, text: string) => void} */
export function setText(node, text) {
  const shown = escapeInvisible(text);
  if (node.textContent !== shown) node.textContent = shown;
}

/**
 * Writes text, and hides the node if there is none.
 * @type {(node: HTMLElement, text: string) => void}
 */
export function setTextOrHide(node, text) {
  setText(node, text);
  node.hidden = text === "";
}

/**
 * Writes text, showing the parts in backquotes as code, and hides the node if there is none.
 * @type {(node: HTMLElement, text: string) => void}
 */
export function setTextWithCode(node, text) {
  const pieces = text.split(/`([^`]*)`/).map((piece, i) => element(i % 2 ? "code" : "span", "", piece));
  if (node.textContent !== pieces.map((piece) => piece.textContent).join("")) node.replaceChildren(...pieces);
  node.hidden = text === "";
}

/** @type {(node: HTMLElement, verdict: import("./format.js").Verdict) => void} */
export function setBadge(node, verdict) {
  node.className = `badge ${verdict.tone}`;
  setTextOrHide(node, verdict.label);
}

/**
 * Gives a list these children, moving as few as it can.
 * @type {(list: Element, children: Element[]) => void}
 */
export function setChildren(list, children) {
  const wanted = new Set(children);
  for (const child of [...list.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, i) => {
    if (list.children[i] !== child) list.insertBefore(child, list.children[i] ?? null);
  });
}

/** @type {(group: Element, value: string) => void} */
export function setPressed(group, value) {
  for (const choice of group.querySelectorAll("button")) choice.ariaPressed = String(choice.value === value);
}

/** @type {(group: Element, chosen: (value: string) => void) => void} */
export function onChoice(group, chosen) {
  for (const choice of group.querySelectorAll("button")) choice.addEventListener("click", () => chosen(choice.value));
}

/** Two clicks that are closer than this, in milliseconds, may be one double click. */
export const doubleClickTime = 600;

/**
 * Listens for the clicks that are meant for a button that destroys something.
 * It drops the later clicks of a double click. It also drops a click on a button
 * that has come under the pointer by itself, as when the rows above it change.
 * @type {(button: HTMLButtonElement, action: () => void) => void}
 */
export function onDeliberateClick(button, action) {
  let movedUnderPointerAt = -Infinity;
  button.addEventListener("pointerenter", (event) => {
    if (event.pointerType === "mouse" && event.clientX === pointer.x && event.clientY === pointer.y) movedUnderPointerAt = event.timeStamp;
  });
  button.addEventListener("click", (event) => {
    const byKeyboard = event.detail === 0;
    if (byKeyboard || (event.detail === 1 && event.timeStamp - movedUnderPointerAt > doubleClickTime)) action();
  });
}

/** The pointer's last position. pointerenter fires before pointermove, so if this equals its position, the element moved. */
const pointer = { x: -1, y: -1 };
addEventListener("pointermove", (event) => Object.assign(pointer, { x: event.clientX, y: event.clientY }));

/** A line of a list, which opens to show more and may have one button. */
export class Row {
  /**
   * @param {Node[]} cells
   * @param {() => void} [opened]
   */
  constructor(cells, opened) {
    this.opener = element("button", "opener", ...cells);
    this.action = element("button", "action");
    this.body = element("div", "body");
    this.node = element("li", "row", this.opener, this.action, this.body);
    this.action.hidden = true;
    this.open = false;
    this.opener.addEventListener("click", () => {
      this.open = !this.open;
      if (this.open) opened?.();
    });
  }

  get open() {
    return !this.body.hidden;
  }

  set open(open) {
    this.body.hidden = !open;
    this.opener.ariaExpanded = String(open);
  }
}

/**
 * Gives a node that fetches its content once it is in or near the window. After a failure it offers to try again.
 * @param {() => Promise<Node[]>} fetchContent
 */
export function fillWhenSeen(fetchContent) {
  const node = element("div", "filled", element("p", "quiet", "Loading…"));
  async function fill() {
    observer.disconnect();
    node.replaceChildren(...(await fetchContent().catch((error) => [element("p", "quiet", explain(error), " ", button("", "Try again", fill))])));
  }
  const observer = new IntersectionObserver((seen) => seen.some((entry) => entry.isIntersecting) && fill(), { rootMargin: "600px" });
  observer.observe(node);
  return node;
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  setText(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText(byId("toast"), ""), 3000 + 40 * text.length);
}
