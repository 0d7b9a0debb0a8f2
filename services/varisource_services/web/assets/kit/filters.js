import { h } from "./dom.js";
import { valuesIn } from "./widgets.js";

// A list's filters, and a link to its file that follows them as they are typed. `queryOf` turns the
// form's values into a query; `pageOf` and `fileOf` turn that into addresses.
export function filterForm({ queryOf = (values) => values, pageOf, fileOf }, ...fields) {
  const query = () => queryOf(valuesIn(element));
  function onsubmit(event) {
    event.preventDefault();
    location.hash = pageOf(query());
  }
  function follow() {
    download.href = fileOf(query());
    download.textContent = Object.values(query()).flat().some(Boolean) ? "Download these as CSV" : "Download CSV";
  }
  const element = h("form.row.fields.filters", { onsubmit, oninput: follow }, fields, h("button.primary", { type: "submit" }, "Find"));
  const download = h("a.button", { download: true, onclick: (event) => element.reportValidity() || event.preventDefault() });
  follow();
  const applied = download.href;
  return { element, download, isApplied: () => download.href === applied };
}

// Filters `name:value` in words. Two values of one tag mean either.
export const tagsInWords = (tags) =>
  [...Map.groupBy(tags, (tag) => tag.split(":")[0]).values()].map((same) => same.map((tag) => tag.replace(":", " ")).join(" or ")).join(", and ");
