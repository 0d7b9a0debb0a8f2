// Choosing a baseline, and asking for a training on it.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";
import { button, card, field, form, select } from "../../kit/widgets.js";
import { recipeFields } from "../start/recipe.js";
import { FEWEST_PARTS } from "../start/streams.js";
import { spanPicker } from "../stream/picker.js";

const METHODS = ["auto", "pca", "reindexed-pca", "tied", "nlpca", "deep", "manifold", "alternating", "regularized"];
const MODES = { only: "Only", without: "Without" };

// The address holds each choice as only=["cavity",3], since a tag's value has a type.
function chosenTags(view, mode) {
  return view.query.getAll(mode).flatMap((text) => {
    try {
      const [name, value] = JSON.parse(text);
      return typeof name === "string" ? [[name, value]] : [];
    } catch {
      return [];
    }
  });
}

const byName = (pairs) => Object.fromEntries([...Map.groupBy(pairs, ([name]) => name)].map(([name, own]) => [name, own.map(([, value]) => value)]));

function tagChooser(view, parts) {
  const seen = byName(parts.flatMap((part) => Object.entries(part.tags)));
  const [chips, values] = [h(".row"), h("datalist", { id: "tag-values" })];
  const mode = select({}, Object.entries(MODES));
  const name = select({ onchange: offer }, Object.keys(seen).map((each) => [each, each]));
  const value = h("input", { list: values.id, size: 14, onkeydown: (event) => event.key === "Enter" && (event.preventDefault(), add()) });
  function offer() {
    fill(values, [...new Set(seen[name.value])].slice(0, 100).map((each) => h("option", { value: String(each) })));
  }
  function keep(which, pairs) {
    view.remember({ [which]: [...new Set(pairs.map((pair) => JSON.stringify(pair)))] });
    draw();
  }
  function add() {
    const [text, known] = [value.value.trim(), seen[name.value]];
    if (!text) return;
    const typed = known.find((each) => String(each) === text) ?? (typeof known[0] === "number" && Number.isFinite(Number(text)) ? Number(text) : text);
    keep(mode.value, [...chosenTags(view, mode.value), [name.value, typed]]);
    value.value = "";
  }
  function draw() {
    const chip = (which) => ([tag, own], at, all) => button(`${MODES[which]} ${tag} ${own} ✕`, () => keep(which, all.toSpliced(at, 1)), "small");
    fill(chips, Object.keys(MODES).map((which) => chosenTags(view, which).map(chip(which)))).hidden = !chips.firstChild;
  }
  offer();
  draw();
  const row = h(".row.fields", field("Parts", mode), field("Tag", name), field("Value", value), values, button("Add", add));
  return { element: [Object.keys(seen).length > 0 && row, chips], finish: add };
}

// The settings start as those of `like`: the active model, or else the stream.
export async function showTraining(view, element, stream, { like, onqueued, onclose }) {
  const route = path`streams/${stream.name}`;
  const within = (name, usual) => Math.min(Math.max(Math.trunc(Number(view.query.get(name))) || usual, 1), stream.scans);
  let span = { first: within("first", stream.scans - stream.baseline_parts + 1), last: within("last", stream.scans) };
  const tags = tagChooser(view, (await view.api.get(`${route}/parts`, { order: "newest", limit: 500 })).items);
  const recipe = recipeFields(stream.kind, like.recipe);

  async function submit({ method, n_sources, flagged, exclusion_reason }) {
    tags.finish(); // a value that was typed is meant, whether or not it was added
    if (!span || span.last - span.first + 1 < FEWEST_PARTS) throw new Error(`A model needs at least ${FEWEST_PARTS} scans. Choose a longer span.`);
    const exclude = { tags: byName(chosenTags(view, "without")), flagged: Boolean(flagged) };
    const baseline = { first_sequence: span.first, last_sequence: span.last, tags: byName(chosenTags(view, "only")), exclude };
    await onqueued(await view.api.post(`${route}/jobs`, { kind: "training", baseline, exclusion_reason, method, n_sources: Number(n_sources) || null, recipe: recipe.value() }));
  }
  const chart = h("div");
  const sources = [["", "The data decide"], ...Array.from({ length: 12 }, (_, at) => [at + 1, count(at + 1)])];
  fill(element, card({ title: "Train a new model", about: "Choose a span in which the line made good parts. The new model is a candidate: nothing changes until you promote it." },
    chart,
    form({ label: "Start training", submit, beside: button("Close", onclose) },
      tags.element,
      h(".row.fields",
        field("Method", select({ name: "method", value: like.method }, METHODS.map((method) => [method, method === "auto" ? "auto (recommended)" : method]))),
        field("Number of sources", select({ name: "n_sources", value: like.n_sources ?? "" }, sources)),
        field("Why parts are left out", h("input", { name: "exclusion_reason", maxlength: 2000, size: 44, placeholder: "Optional; kept with the model" })),
      ),
      stream.active_model && field("Leave out flagged parts. This also cuts the tails of good parts, so the limits get tighter.", h("input", { name: "flagged", type: "checkbox" })),
      h("details", h("summary", "Recipe"), recipe.element),
    ),
  )).hidden = false;
  function onpick(picked) {
    span = picked;
    view.remember(span ?? {});
  }
  await spanPicker(view, chart, stream, { ...span, onpick });
}
