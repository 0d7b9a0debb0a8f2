// The pieces that pages are made of. A tone is "good", "info", "warn" or "bad".
import { fill, h } from "./dom.js";
import { inPlainWords } from "./validation.js";

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);
export const notice = (tone, ...content) => h(`.notice.${tone}`, { role: tone === "bad" ? "alert" : null }, h("div", content));

const headed = (tag, title, about, actions) =>
  h(".heading", h("div", h(tag, title), about && h("p.quiet", about)), actions && h(".row", actions));
export const heading = (title, { about, actions } = {}) => headed("h1", title, about, actions);
export const card = ({ title, about, actions }, ...content) => h("section.card", title && headed("h2", title, about, actions), content);

// There is nothing to show yet: say why, and what to do next.
export const empty = (title, advice, ...actions) => h("section.card.empty", h("h2", title), h("p", advice), h(".row", actions));

export const facts = (pairs) => h("dl.facts", pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

export const table = (headers, rows) =>
  h(".scrolls", h("table",
    h("thead", h("tr", headers.map((header) => h("th", { scope: "col" }, header)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", [cell]))))),
  ));

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

// `options` are [value, label] pairs.
export const select = (attributes, options) => h("select", attributes, options.map(([value, label]) => h("option", { value }, label)));

export function toast(text, tone = "") {
  const note = h(`.${tone}`, text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10000 : 4000);
}

// It can't be pressed again while its action runs, and it tells of a failure.
export function button(label, action, classes = "") {
  async function onclick({ currentTarget: pressed }) {
    if (pressed.hasAttribute("aria-busy")) return;
    pressed.setAttribute("aria-busy", "true");
    try {
      await action(pressed);
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    } finally {
      pressed.removeAttribute("aria-busy");
    }
  }
  return h(`button.${classes}`, { type: "button", onclick }, label);
}

// By the controls' names. A pasted value often comes with a space at its end.
export const valuesIn = (element) => Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, value.trim?.() ?? value]));

// `submit` gets the values by the controls' names. If it fails, the form stays, and says why.
export function form({ label, submit, danger, beside }, ...content) {
  const problem = h("div", { hidden: true });
  const send = h(`button.${danger ? "danger" : "primary"}`, { type: "submit" }, label);
  async function onsubmit(event) {
    event.preventDefault();
    if (send.hasAttribute("aria-busy")) return;
    send.setAttribute("aria-busy", "true");
    problem.hidden = true;
    try {
      await submit(valuesIn(event.target));
    } catch (error) {
      const labelOf = (name) => event.target.elements.namedItem(name)?.labels?.[0]?.firstChild.textContent;
      fill(problem, notice("bad", error.status === 422 ? inPlainWords(error.asSent, labelOf) : error.message)).hidden = false;
    } finally {
      send.removeAttribute("aria-busy");
    }
  }
  return h("form.stack", { onsubmit }, content, problem, h(".row", beside, send));
}

export function modal(label, content) {
  const dialog = h("dialog", { "aria-label": label }, content);
  dialog.opener = document.activeElement;
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (document.activeElement === document.body) dialog.opener.focus({ preventScroll: true });
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

// A form in a dialog. It gives true once `submit` has succeeded, and false if it was dismissed.
export function ask({ title, label, submit, danger }, ...content) {
  return new Promise((resolve) => {
    const finish = async (values) => {
      await submit(values);
      dialog.close("done");
    };
    const beside = button("Cancel", () => dialog.close());
    const dialog = modal(title, form({ label, submit: finish, danger, beside }, h("h2", title), content));
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "done"));
  });
}
