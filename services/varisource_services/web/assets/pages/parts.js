// A stream's scans, newest first.
import { urlOf } from "../kit/api.js";
import { h, refresh } from "../kit/dom.js";
import { filterForm, tagsInWords } from "../kit/filters.js";
import { count, number, sigmas, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { badge, card, empty, field, heading, select, table } from "../kit/widgets.js";
import { chips, flagOf, inSigmas, residualUnitOf, tagNames, titleOf } from "./shapes/common.js";
import { reasonsOf, verdictOf, VERDICTS } from "./verdicts/common.js";

const PAGE_ITEMS = 50;
const MOST_SOURCES = 4;
const AS_MEASURED = "The sources are as measured, among all parts. A flag goes by what is normal for the part's own tags, so its σ can differ.";

export default async function (view) {
  const { query } = view;
  const only = { ...Object.fromEntries(["part_id", "verdict", "flag", "since", "until"].map((name) => [name, query.get(name)])), tag: query.getAll("tag") };
  const filtered = Object.values(only).flat().some(Boolean);
  const [before, after] = [query.get("before"), query.get("after")];
  const read = () => view.api.get(view.route("/parts"), { ...only, limit: PAGE_ITEMS, order: after ? "oldest" : "newest", cursor: after ?? before });
  const [stream, { items: sources }, first] = await Promise.all([view.api.get(view.route()), view.api.get(view.route("/sources")), read()]);
  const linkTo = (changes) => links.parts(stream.name, { ...only, ...changes });
  const columns = sources.toSorted((a, b) => b.share - a.share).slice(0, MOST_SOURCES).sort((a, b) => a.number - b.number);

  // Another model's coordinates would not be in these sources' sigmas.
  const rowOf = (scan) => [
    count(scan.sequence),
    [h("a.name", { href: links.part(stream.name, scan.sequence) }, scan.part_id), scan.history && [" ", badge("history")]],
    when(scan.measured_at, stream.time_zone),
    scan.rules ? [verdictOf(scan), reasonsOf(scan)] : "–",
    [flagOf(scan), scan.reason && h("small.reason", scan.reason)],
    ...columns.map((source) => (scan.model === stream.active_model ? sigmas(inSigmas(scan, source)) : h("small", scan.model ? `model ${scan.model}` : "–"))),
    h("span.unbroken", number(scan.residual)),
    chips(scan.tags),
  ];
  const unit = residualUnitOf({ ...stream, channels: sources.some(({ channel }) => channel) });
  const headers = ["Scan", "Part", `Measured (${stream.time_zone})`, "Verdict", "Flag", ...columns.map((source) => h("abbr", { title: titleOf(source) }, `Source ${source.number}`)), unit ? `Residual (${unit})` : "Residual", "Tags"];

  const list = h("div");
  function show({ items, next }) {
    const scans = after ? items.toReversed() : items;
    if (!scans.length) {
      return refresh(list, filtered || before || after
        ? empty("No part matches", "An id must match exactly. Widen the filters, or clear them.", h("a.button", { href: links.parts(stream.name) }, "Show all parts"))
        : empty("No scan has come yet", "Each scan is listed here as it arrives.", h("a.button", { href: links.stream(stream.name) }, "Go to the stream")));
    }
    const [newer, older] = after ? [next, true] : [before, next];
    refresh(list, card({}, scans.some(({ adjusted }) => adjusted) && h("small", AS_MEASURED), table(headers, scans.map(rowOf)), (newer || older) && h("nav.row", { "aria-label": "Pages" },
      newer && [h("a.button", { href: linkTo() }, "Newest"), h("a.button", { href: linkTo({ after: scans[0].sequence }) }, "← Newer")],
      older && h("a.button", { href: linkTo({ before: scans.at(-1).sequence }) }, "Older →"),
    )));
  }

  const { element, download } = filters(only, tagNames(first.items), linkTo, (asked) => urlOf(view.route("/parts.csv"), asked));
  view.show(heading("Parts", { about: "Every scan, newest first.", actions: download }), element, list);
  show(first);
  if (!before && !after) view.every(5, async () => list.matches(":hover, :focus-within") || show(await read()));
}

function filters(only, names, pageOf, fileOf) {
  const queryOf = ({ name, value, ...rest }) => ({ ...rest, tag: [...new Set([...only.tag, ...(name && value ? [`${name}:${value}`] : [])])] });
  const pair = [h("input.short", { name: "name", list: "tag-names", maxlength: 64, oninput }), h("input.short", { name: "value", oninput })];
  function oninput() {
    for (const each of pair) each.required = pair.some(({ value }) => value.trim());
  }
  const time = (name) => h("input", { type: "datetime-local", name, step: 1, max: "9999-01-01T00:00", value: only[name]?.slice(0, 19) });
  const without = (tag) => h("a.badge.info", { href: pageOf({ tag: only.tag.filter((each) => each !== tag) }), "aria-label": `Remove the filter ${tag}` }, `${tag.replace(":", " ")} ✕`);
  const { element, download } = filterForm({ queryOf, pageOf, fileOf },
    field("Part id", h("input", { type: "search", name: "part_id", value: only.part_id })),
    field("Verdict", select({ name: "verdict", value: only.verdict ?? "" }, [["", "any"], ...Object.entries(VERDICTS).map(([value, [label]]) => [value, label])])),
    field("Flag", select({ name: "flag", value: only.flag ?? "" }, [["", "any"], ["true", "flagged only"], ["false", "not flagged"]])),
    h(".row.fields", field("Tag", pair[0]), field("Value", pair[1])),
    field("From", time("since")),
    field("Until", time("until")),
    h("datalist", { id: "tag-names" }, names.map((value) => h("option", { value }))),
  );
  return { download, element: card({}, element, only.tag.length > 0 && h(".row", only.tag.map(without), only.tag.length > 1 && h("small", `Parts with ${tagsInWords(only.tag)}`))) };
}
