import { h } from "./dom.js";
import { button, toast } from "./widgets.js";

// Text with a button that copies it. Over plain HTTP a page has no `navigator.clipboard`.
export function copyable(text, label) {
  const code = h("pre", { tabindex: 0, role: "group", "aria-label": label }, text);
  async function copy() {
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else {
      getSelection().selectAllChildren(code);
      if (!document.execCommand("copy")) throw new Error("The text is selected. Press Ctrl+C to copy it.");
    }
    toast("Copied.");
  }
  return h(".copyable", code, button("Copy", copy, "small"));
}
