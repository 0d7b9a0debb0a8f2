// A stream's specifications, and how well its latest parts keep to them.
import { path } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { change, confirmChange } from "../kit/edits.js";
import { count, counted, number, percent, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { choose } from "../kit/paging.js";
import { plot } from "../kit/view.js";
import { badge, button, card, empty, field, heading, notice, select, table } from "../kit/widgets.js";
import { labelOf, limitsOf, specify } from "./capability/specify.js";
import { sharesOutMap } from "./shapes/canvas.js";
import { askForTag, chip } from "./stream/choices.js";

const MOST_SPECIFICATIONS = 50;
const SIZES = { profile: [100, 500, 1000, 5000], surface: [25, 50, 100, 200] };
const CONCLUSIONS = { capable: ["Capable", "good"], not_capable: ["Not capable", "bad"], undecided: ["Undecided", "warn"] };
const SPANS = {
  limits: "Since the present limits",
  baseline: "No part has come since the present limits, so from the start of their baseline",
  all: "Whatever limits judged them",
};

function spanOf(study, zone) {
  const { span, scans, rescans, first_sequence: first, last_sequence: last, first_measured_at: from, last_measured_at: to } = study;
  return [
    `${SPANS[span]}: ${study.cut_short ? "the latest " : ""}${counted(scans, "scan")} (${count(first)} to ${count(last)})`,
    from && to && [", measured from ", when(from, zone), " to ", when(to, zone)],
    rescans ? `. A part counts once, which leaves out ${counted(rescans, "rescan")}.` : ".",
  ];
}

const fixed = (value) => value.toFixed(2).replace("-", "−");
const rarely = (share) => (share >= 0.001 ? percent(share) : share < 1e-6 ? "under 1 ppm" : `${number(1e6 * share, "", 2)} ppm`);

function figures({ capability: { indices, parts, missing, below, above, observed }, definition, unit }) {
  const isWhole = ["deviation", "window", "envelope"].includes(definition.quantity);
  const index = (name, its) => h("div", h("dt", name), h("dd", its ? fixed(its.value) : "–", h("small", its ? `${fixed(its.low)} to ${fixed(its.high)}` : "one-sided")));
  return [
    indices && h("dl.indices", index("Cp", indices.cp), index("Cpk", indices.cpk), index("Pp", indices.pp), index("Ppk", indices.ppk)),
    table([], [
      ["Parts", `${count(parts)}${missing ? `, and ${count(missing)} with no value` : ""}`],
      ["Out of specification", `${isWhole ? count(below + above) : `${count(below)} below, ${count(above)} above`} (${percent(observed)})`],
      ...(indices ? [
        ["Expected out, if normal", `${rarely(indices.expected_within)} within, ${rarely(indices.expected_overall)} overall`],
        ["Mean", [number(indices.mean, unit, 4), isWhole && h("small.below", "Of each part's worst place, as in the histogram")]],
        ["Sigma", [`${number(indices.within, unit)} within, ${number(indices.overall, unit)} overall`, h("br"), h("small", `Within: ${indices.estimator}`)]],
      ] : []),
    ]),
  ];
}

// With room at both ends, so that a limit doesn't lie on the axis.
function histogramOf(item) {
  const figure = Figures.capability({ ...item, label: labelOf(item) });
  const ends = [...item.capability.histogram.edges, ...item.capability.histogram.limits].filter(Number.isFinite);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  figure.layout.xaxis.range = [low - 0.04 * (high - low), high + 0.04 * (high - low)];
  return figure;
}

export default async function (view) {
  const route = view.route();
  const stream = await view.api.get(route);
  const asked = { parts: view.query.get("parts") ?? "", tag: view.query.getAll("tag"), history: view.query.has("history") };
  const [study, model, tags] = await Promise.all([
    view.api.get(`${route}/capability`, asked),
    stream.active_model && view.api.get(`${route}/models/${stream.active_model}`),
    view.api.get(`${route}/tags`),
  ]);
  const mayChange = view.mayChange(stream);
  const then = (action) => async () => (await action()) && view.reload();
  const edit = (old) => then(() => specify(view, stream, { sources: model?.sources ?? [], channels: model?.channels, taken: study.items.map(({ name }) => name), old }));
  const add = mayChange && study.items.length < MOST_SPECIFICATIONS && button("Add a specification", edit(), "primary");

  if (!study.items.length) {
    const advice = `A specification gives the limits that a part must keep, such as ${stream.kind === "surface" ? "a deviation of at most 0.5" : "a peak height of at least 0.7"}. Each part then gets a verdict, and this page shows Cp, Cpk, Pp and Ppk for it.`;
    return view.show(heading("Capability"), empty("No specifications yet", mayChange ? advice : `${advice} An engineer can add one.`, add));
  }

  const drawing = study.items.some(({ shares_out }) => shares_out) && (await view.api.get(`${route}/models/${study.model}/drawing`));
  const plots = [];
  function section(item) {
    const { name, capability, definition, problem } = item;
    const own = route + path`/specifications/${name}`;
    const remove = () => confirmChange(stream, { title: `Delete ${name}?`, label: "Delete specification", danger: true, send: (base) => view.api.delete(own, base) }, h("p", `${labelOf(item)}: ${limitsOf(item)}.`));
    const exists = model?.sources.some((source) => `source_${source.number}` === definition.quantity);
    const actions = mayChange && [
      !item.confirmed && exists && button("Confirm for this model", then(() => change(stream, (base) => view.api.put(own, definition, base))), "small.primary"),
      button("Change", edit(item), "small"),
      button("Delete", then(remove), "small"),
    ];
    const histogram = capability?.histogram && plot(`Histogram of ${labelOf(item)}, with the specification`);
    if (histogram) plots.push([histogram, histogramOf(item)]);
    const places = item.shares_out && plot("Share of scans out of tolerance at each place");
    if (places) plots.push([places, sharesOutMap(drawing, item.shares_out)]);
    const unconfirmed = [
      `These limits were set for model ${item.model}, and the source may mean something else now, so no part passes. `,
      exists ? [h("a", { href: links.sources(stream.name) }, "Check the source"), ", then confirm or change them."] : "The active model doesn't have this source, so change or delete them.",
    ];
    return card({ title: [name, " ", capability?.parts > 0 && badge(...CONCLUSIONS[capability.conclusion.kind]), !item.confirmed && badge("To be confirmed", "warn")], about: `${labelOf(item)}: ${limitsOf(item)}`, actions },
      problem && notice("warn", item.confirmed ? problem : unconfirmed),
      capability?.parts > 0 && h("p", capability.conclusion.message),
      capability && h(".columns", h(".stack.tight.study", figures(item)), histogram),
      places && h("figure", h("figcaption", "Where parts are out. Blank places lie outside the zone, or are not measured."), places),
      capability?.warnings.map(({ message }) => notice("warn", message)),
    );
  }

  const onparts = ({ target }) => choose(view, { parts: target.value });
  const onhistory = ({ target }) => choose(view, { history: target.checked ? 1 : null });
  const about = study.scans
    ? spanOf(study, stream.time_zone)
    : stream.active_model ? `No scan ${study.span === "all" ? "" : "since the present limits "}matches. Choose other parts, remove a filter, or include history.` : "Indices appear once the stream has a model.";
  view.show(
    heading("Capability", { about, actions: add }),
    h(".row.fields.chart-bar",
      field("Parts", select({ name: "parts", value: asked.parts, onchange: onparts }, [["", "Since the limits"], ...SIZES[stream.kind].map((size) => [size, `Last ${count(size)}`])])),
      tags.items.length > 0 && button("Tag…", () => askForTag(tags.items, asked.tag, (changes) => choose(view, changes))),
      asked.tag.map((tag) => chip(tag.replace(":", " "), () => choose(view, { tag: asked.tag.filter((each) => each !== tag) }))),
      field("Include history", h("input", { name: "history", type: "checkbox", checked: asked.history, onchange: onhistory })),
    ),
    study.items.map(section),
    h("small", "Under each index is its 95% interval. The indices assume a normal process, so “Capable” also needs the parts themselves to bear them out."),
  );
  for (const [element, figure] of plots) await view.draw(element, figure);
}
