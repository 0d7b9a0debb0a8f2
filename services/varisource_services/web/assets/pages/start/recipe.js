// The recipe's controls, and what it makes of the file's scans.
import { fill, h } from "../../kit/dom.js";
import { count, counted } from "../../kit/format.js";
import { live } from "../../kit/live.js";
import { plot } from "../../kit/view.js";
import { badge, card, field, notice, select } from "../../kit/widgets.js";

const choice = (label, name, options, hint) => field(label, select({ name }, options), hint);
const maybe = (label, name, hint) => choice(label, name, [["", "Automatic"], [true, "Yes"], [false, "No"]], hint);
const range = (label, name) =>
  h(".field", h("span", label), h(".ends", ["from", "to"].map((end) =>
    h("input", { name: `${name}_${end}`, type: "number", step: "any", placeholder: end, "aria-label": `${label} ${end}` }),
  )));

const CONTROLS = {
  profile: () => [
    range("Keep x", "crop"),
    choice("Level", "level", [["none", "Leave as measured"], ["offset", "Remove the offset"], ["line", "Remove offset and tilt"]]),
    choice("Align along x", "align", [["none", "Leave as measured"], ["start", "By the first reading"], ["shape", "By the whole shape"]]),
    maybe("Remove spikes", "despike"),
    choice("A short curve", "lengths", [["auto", "Automatic"], ["fixed", "Has missing readings"], ["variable", "Is a shorter part"]]),
    choice("Resample a bead", "reindex", [[false, "No"], [true, "By arc length"]]),
  ],
  surface: () => [
    ..."xyz".split("").map((axis) => range(`Keep ${axis}`, `crop_${axis}`)),
    maybe("Remove a table", "table"),
    maybe("Register each part", "registration"),
    field("Datum regions", h("input", { name: "datum", placeholder: "Automatic" }), "On the registered part, such as x=-50:-20, y=0:30; x=20:50"),
    choice("Compare", "sampling", [["auto", "Automatic"], ["grid", "Heights on a grid"], ["normals", "Along the normals"]]),
    field("Most points", h("input", { name: "max_points", type: "number", min: 100, max: 250000, value: 20000 })),
  ],
};

function regionOf(text) {
  const ranges = text.toLowerCase().replaceAll("−", "-").split(",").map((each) => /^([xyz])=([^:]+):([^:]+)$/.exec(each.replaceAll(" ", "")));
  if (!ranges.every((found) => found && Number(found[2]) < Number(found[3]))) throw new Error("Give each datum region as ranges of x, y or z, the lower end first, such as x=-50:-20, y=0:30. Put a semicolon between regions.");
  return Object.fromEntries(ranges.map(([, axis, ...ends]) => [axis, ends.map(Number)]));
}
const regionText = (region) => Object.entries(region).filter(([, ends]) => ends).map(([axis, ends]) => `${axis}=${ends.join(":")}`).join(", ");
export const datumText = (regions) => regions?.map(regionText).join("; ");

function recipeOf(kind, values) {
  const decided = (name) => (values[name] ? values[name] === "true" : null);
  function ends(name) {
    const given = [values[`${name}_from`], values[`${name}_to`]];
    if (given.every((end) => end === "")) return null;
    if (given.includes("") || Number(given[0]) >= Number(given[1])) throw new Error("To keep a range, give both of its ends, the lower one first.");
    return given.map(Number);
  }
  const no_reading = values.no_reading.replaceAll("−", "-").split(/[\s;]+|,\s/).filter(Boolean).map(Number);
  if (!no_reading.every(Number.isFinite)) throw new Error("Give the no-reading codes as numbers with spaces between them, such as -9999 0.5.");
  const codes = { no_reading, builtin_codes: decided("builtin_codes") };
  if (kind === "profile") {
    const { level, align, lengths } = values;
    return { crop: ends("crop"), level, align, lengths, despike: decided("despike"), reindex: decided("reindex"), ...codes };
  }
  const crops = Object.fromEntries(["crop_x", "crop_y", "crop_z"].map((name) => [name, ends(name)]));
  const datum = values.datum.split(";").filter((text) => text.trim()).map(regionOf);
  const surface = { ...crops, datum, table: decided("table"), registration: decided("registration"), sampling: values.sampling, max_points: Number(values.max_points || 20000) };
  return { ...codes, surface };
}

// The controls, set to `recipe` if there is one, and a function for the recipe that they now say.
export function recipeFields(kind, recipe = {}) {
  const element = h(".grid", CONTROLS[kind](),
    choice("Built-in codes", "builtin_codes", [[true, "Mean no reading"], [false, "Are real values"]], "Such as -32768 and -99.9999"),
    field("More no-reading codes", h("input", { name: "no_reading", placeholder: "Such as -9999" })),
  );
  const controls = [...element.querySelectorAll("[name]")];
  const given = { ...recipe, ...recipe.surface, no_reading: recipe.no_reading?.join(" "), datum: datumText(recipe.surface?.datum) };
  for (const control of controls) {
    const [, name, end] = /^(.*?)(_from|_to)?$/.exec(control.name);
    const value = end ? given[name]?.[Number(end === "_to")] : given[name];
    if (value != null) control.value = value;
  }
  return { element, value: () => recipeOf(kind, Object.fromEntries(controls.map(({ name, value }) => [name, value]))) };
}

async function showPreview(view, element, { recipe, tried, failed, rows }) {
  const plots = [];
  function panel(row, { title, note, figure }) {
    const drawn = figure ? plot(`${row.label}: ${title}`) : h("p.quiet", "Nothing to show");
    if (figure) plots.push([drawn, Figures[figure.kind](figure)]);
    return h("figure", h("figcaption", title, " ", h("small", note)), drawn);
  }
  const verdict = failed ? `${count(failed)} of the ${counted(tried, "scan")} tried can't be used.` : `All of the ${counted(tried, "scan")} tried can be used.`;
  fill(element,
    notice(failed ? "warn" : "info", h("strong", verdict), " ", recipe),
    rows.map((row) => h("div", h("h3", row.label, " ", row.failure && badge(row.failure, "bad")), h(".stages", row.panels.map((each) => panel(row, each))))),
  );
  const bare = ({ data, layout }) => ({ data, layout: { ...layout, showlegend: false, margin: { ...layout.margin, t: 8 } } });
  for (const [drawn, figure] of plots) await view.draw(drawn, typeof figure === "function" ? figure : bare(figure));
}

// `subject` gives the file, if there is one, and the units.
export function recipeCard(view, subject) {
  const preview = h(".live.stack", { "aria-live": "polite" });
  const controls = h("div", { oninput: () => update() });
  const about = "How a scan becomes what the model sees. Each step removes variation that may be a real source, so turn on only what the measuring adds.";
  let kind, fields;

  const value = () => fields.value();
  function load() {
    const { file, units } = subject();
    const recipe = JSON.stringify(value());
    return file?.upload.post("files/preview", { ...file.options, ...units, recipe }, view.signal);
  }
  const update = live(view, preview, load, (shown) => (shown ? showPreview(view, preview, shown) : fill(preview)));

  function follow(newKind) {
    if (kind !== newKind) {
      [kind, fields] = [newKind, recipeFields(newKind)];
      fill(controls, fields.element);
    }
    if (!preview.firstChild && subject().file) fill(preview, h("p.quiet", "Trying the recipe…"));
    update();
  }
  return { element: card({ title: "Recipe", about }, controls, preview), value, follow };
}
