// A part's tags. One that comes late, such as a lab result, is added here, and a mistyped one removed.
import { path, withQuery } from "../../kit/api.js";
import { h } from "../../kit/dom.js";
import { askToChange, confirmChange } from "../../kit/edits.js";
import { links } from "../../kit/links.js";
import { button, card, field, select } from "../../kit/widgets.js";

export function tagsOf({ view, stream, scan }) {
  const route = view.route(path`/parts/${scan.part_id}`);
  const addressable = !/^\.\.?$/.test(scan.part_id); // a browser reads these two as steps in the path
  const mayChange = view.mayChange(stream) && addressable;
  const send = (tags, base) => view.api.patch(withQuery(route, base), { tags });

  // The kind is asked for, since lot 007 is text and a hardness of 7 is a number.
  async function add() {
    const input = h("input", { name: "value", required: true, pattern: ".*\\S.*", step: "any" });
    const kind = select({ name: "kind", onchange: () => (input.type = kind.value) }, [["text", "Text, such as a lot"], ["number", "A number, such as a lab result"]]);
    const submit = ({ name, value }, base) => send({ [name.trim()]: kind.value === "number" ? Number(value) : value.trim() }, base);
    const present = async () => `Its tags are now: ${Object.entries((await view.api.get(route)).tags).map((pair) => pair.join(" ")).join(", ") || "none"}.`;
    const changed = await askToChange(view, stream, { title: "Add a tag", label: "Save", submit, present },
      field("Name", h("input", { name: "name", required: true, pattern: ".*\\S.*", autofocus: true }), "It is set on every scan of this part, in place of a tag of the same name."),
      field("Kind", kind),
      field("Value", input),
    );
    if (changed) view.reload();
  }

  async function remove(name) {
    const dialog = { title: `Remove the tag ${name}?`, label: "Remove", danger: true, send: (base) => send({ [name]: null }, base) };
    if (await confirmChange(stream, dialog, h("p", "It goes from every scan of this part. The audit log keeps its value."))) view.reload();
  }

  const pair = ([name, value]) => [
    h("dt", name),
    h("dd", h("a", { href: links.parts(stream.name, { tag: `${name}:${value}` }), title: "List the parts with this tag" }, String(value)), mayChange && [" ", button("Remove", () => remove(name), "small")]),
  ];
  const pairs = Object.entries(scan.tags).map(pair);
  return card({ title: "Tags", actions: mayChange && button("Add a tag", add, "small") },
    pairs.length ? h("dl.pairs", pairs) : h("p.quiet", "It has none. Tags such as the cavity or the lot let an alarm name its cause."),
  );
}
