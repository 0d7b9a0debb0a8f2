// A part's tags. One that comes late, such as a lab result, is added here.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { links } from "../../kit/links.js";
import { ask, button, card, field, select } from "../../kit/widgets.js";

export function tagsOf({ view, stream, scan }) {
  const list = h("div");
  const pair = ([name, value]) => [h("dt", name), h("dd", h("a", { href: links.parts(stream.name, { tag: `${name}:${value}` }), title: "List the parts with this tag" }, String(value)))];
  const show = (tags) => fill(list, Object.keys(tags).length ? h("dl.pairs", Object.entries(tags).map(pair)) : h("p.quiet", "It has none. Tags such as the cavity or the lot let an alarm name its cause."));

  // The kind is asked for, since lot 007 is text and a hardness of 7 is a number.
  function add() {
    const input = h("input", { name: "value", required: true, step: "any" });
    const kind = select({ name: "kind", onchange: () => (input.type = kind.value) }, [["text", "Text, such as a lot"], ["number", "A number, such as a lab result"]]);
    async function submit({ name, value }) {
      const tags = { [name.trim()]: kind.value === "number" ? Number(value) : value.trim() };
      await view.api.patch(view.route(path`/parts/${scan.part_id}`), { tags });
      show((scan.tags = { ...scan.tags, ...tags }));
    }
    return ask({ title: "Add a tag", label: "Save", submit },
      field("Name", h("input", { name: "name", required: true, pattern: ".*\\S.*", autofocus: true }), "It is set on every scan of this part, in place of a tag of the same name."),
      field("Kind", kind),
      field("Value", input),
    );
  }

  show(scan.tags);
  const addressable = !/^\.\.?$/.test(scan.part_id); // a browser reads these two as steps in the path
  return card({ title: "Tags", actions: view.mayChange(stream) && addressable && button("Add a tag", add, "small") }, list);
}
