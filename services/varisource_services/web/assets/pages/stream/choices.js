// The controls above the charts. Each choice lives in the address, and `change` redraws.
import { h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";
import { ask, button, field, select } from "../../kit/widgets.js";
import { inOrder, labelOf } from "./figure.js";

const RANGES = [
  ["200", "Last 200 parts"], ["1000", "Last 1,000 parts"], ["10000", "Last 10,000 parts"],
  ["1h", "Last hour"], ["8h", "Last 8 hours"], ["24h", "Last 24 hours"], ["168h", "Last 7 days"], ["all", "All parts"],
];
// The label of each textbook chart, and the options that it takes.
const TYPES = {
  individuals: ["Individuals", "rules"], moving_range: ["Moving range"], xbar_r: ["X-bar and R", "subgroup", "rules"], xbar_s: ["X-bar and S", "subgroup", "rules"],
  ewma: ["EWMA", "weight"], cusum: ["CUSUM"], t2: ["Hotelling’s T²"], mewma: ["MEWMA", "weight"],
};
const OPTIONS = {
  subgroup: ["Subgroup", "5", [2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25].map((size) => [size, `${size} parts`])],
  weight: ["Weight", "0.2", [0.05, 0.1, 0.2, 0.3, 0.4].map((weight) => [weight, weight])],
  rules: ["Run rules", "", [["", "Limits only"], ["western_electric", "Western Electric"], ["nelson", "Nelson"]]],
};
const MOST_FILTERS = 4;
export const NO_SPAN = { first: null, last: null, since: null, until: null };

const hasSpan = (query) => Object.keys(NO_SPAN).some((name) => query.has(name));
// A lot that is asked for may be long past.
const rangeOf = (query) => query.get("range") ?? (query.has("tag") ? "all" : "1000");
export const isFollowing = (query) => !query.has("last") && !query.has("until");
export const isJoint = (type) => type === "t2" || type === "mewma";

// The parts that are asked for, as the series route takes them.
export function partsOf(query) {
  const tag = query.getAll("tag");
  if (hasSpan(query)) return { tag, ...Object.fromEntries(Object.keys(NO_SPAN).map((name) => [name, query.get(name)])) };
  const range = rangeOf(query);
  if (range.endsWith("h")) return { tag, since: new Date(Date.now() - 3600e3 * parseInt(range)).toISOString() };
  return { tag, latest: range === "all" ? null : range };
}

export function textbookOf(query) {
  const type = query.get("type");
  if (!Object.hasOwn(TYPES, type)) return null;
  return { type, ...Object.fromEntries(TYPES[type].slice(1).map((name) => [name, query.get(name) ?? OPTIONS[name][1]])) };
}

export const statisticOf = (query, statistics) => statistics.find(({ statistic }) => statistic === query.get("statistic")) ?? statistics[0];

function askForTime(query, zone, change) {
  const time = (name) => h("input", { name, type: "datetime-local", max: "9998-12-31T23:59", value: query.get(name) });
  function submit({ since, until }) {
    if (since && until && since >= until) throw new Error("The start must come before the end.");
    return change({ ...NO_SPAN, since, until });
  }
  return ask({ title: "Filter by time", label: "Show these parts", submit }, field("From", time("since")), field("Until", time("until"), `In ${zone}. Either may be empty.`));
}

export function askForTag(tags, chosen, change) {
  const suggestions = h("datalist", { id: "tag-values" });
  const name = select({ name: "name", onchange: suggest }, tags.map((tag) => [tag.name, tag.name]));
  function suggest() {
    suggestions.replaceChildren(...inOrder(tags[name.selectedIndex].values.map(({ value }) => value)).map((value) => h("option", { value })));
  }
  suggest();
  const submit = (values) => change({ tag: [...new Set([...chosen, `${values.name}:${values.value}`])] });
  const value = h("input", { name: "value", list: suggestions.id, required: true, autocomplete: "off" });
  return ask({ title: "Filter by tag", label: "Show these parts", submit }, field("Tag", name), field("Value", value, "The commonest recent values are suggested. With a second value of one tag, parts may have either."), suggestions);
}

export function chip(text, remove) {
  const made = button(`${text} ✕`, remove, "chip");
  made.setAttribute("aria-label", `Remove the filter ${text}`);
  return made;
}

export function controls({ query, zone, tags, statistics, change }) {
  const choose = (label, name, usual, options, more) =>
    field(label, select({ value: query.get(name) ?? usual, onchange: ({ target }) => change({ [name]: target.value, ...more }) }, options));
  const textbook = textbookOf(query);
  const named = (some) => [["", "Nothing"], ...some.map(({ name }) => [name, name])];
  const chosen = query.getAll("tag");
  const [first, last, since, until] = Object.keys(NO_SPAN).map((name) => query.get(name));
  const own = first || last ? `Scans ${count(Number(first ?? 1))} to ${last ? count(Number(last)) : "now"}` : `${since ?? "Start"} to ${until ?? "now"}`.replaceAll("T", " ");
  const onrange = ({ target }) => change({ ...NO_SPAN, range: target.value });
  const range = select({ value: hasSpan(query) ? "" : rangeOf(query), onchange: onrange }, hasSpan(query) ? [["", own], ...RANGES] : RANGES);
  const onmore = ({ target }) => change({ more: target.checked ? 1 : null });
  const single = textbook ? !isJoint(textbook.type) : query.has("split");
  return [
    field("Range", range),
    choose("Chart", "type", "", [["", "All sources"], ...Object.entries(TYPES).map(([type, [label]]) => [type, label])]),
    !textbook && tags.length > 0 && [
      choose("Colour by", "colour", "", named(tags), { split: null }),
      chosen.length < MOST_FILTERS && choose("Split by", "split", "", named(tags.filter(({ numeric, distinct, values }) => !numeric || distinct === values.length)), { colour: null }),
    ],
    single && statistics.length > 0 && choose("Of", "statistic", statistics[0].statistic, statistics.map((each) => [each.statistic, labelOf(each)])),
    textbook && TYPES[textbook.type].slice(1).map((name) => choose(OPTIONS[name][0], name, ...OPTIONS[name].slice(1))),
    !textbook && !single && field("T² and local", h("input", { type: "checkbox", checked: query.has("more"), onchange: onmore })),
    h(".row",
      chosen.map((tag) => chip(tag.replace(":", " "), () => change({ tag: chosen.filter((each) => each !== tag) }))),
      button("Time…", () => askForTime(query, zone, change)),
      tags.length > 0 && chosen.length < MOST_FILTERS - query.has("split") && button("Tag…", () => askForTag(tags, chosen, (changes) => change({ ...changes, range: null }))),
    ),
  ];
}
