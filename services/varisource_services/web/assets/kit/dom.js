// Elements are built, never parsed, so a user's text can't become markup.
import { afterPress } from "./presses.js";

const nodes = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

// h("a.button.primary", { href, onclick }, "text", [more]). The attributes may be left out.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const { value, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, given] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), given);
    else if (name.startsWith("aria-") ? given != null : given != null && given !== false) {
      element.setAttribute(name, given === true && !name.startsWith("aria-") ? "" : given);
    }
  }
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodes(rest));
  if (value != null) element.value = value; // last, so that a select has its options and a range its ends
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

// As `fill`, but the keyboard keeps its place, also the one that it returns to after a dialog.
export function renew(element, ...children) {
  const stops = () => [...element.querySelectorAll("a, button, input, select, summary")];
  const dialog = document.querySelector("dialog[open]");
  const place = stops().indexOf(dialog?.opener ?? document.activeElement);
  fill(element, children);
  const heir = stops()[place];
  if (heir && dialog) dialog.opener = heir;
  else heir?.focus({ preventScroll: true });
  return element;
}

// For live content: it is left alone unless it has changed.
export function refresh(element, ...children) {
  const fresh = h("div", children);
  afterPress(element, () => fresh.innerHTML === element.innerHTML || renew(element, ...fresh.childNodes));
  return element;
}
