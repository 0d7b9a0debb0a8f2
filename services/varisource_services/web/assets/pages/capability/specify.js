// The form for one specification.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { ask, field, select } from "../../kit/widgets.js";

export const FEATURES = {
  peak_height: "Peak height", lowest_height: "Lowest height", mean_height: "Mean height", height_at: "Height at a place",
  peak_position: "Position of the peak", width_at: "Width at a level", area: "Area", length: "Length",
};
const OF_SURFACES = ["peak_height", "lowest_height", "mean_height", "height_at"];
const NUMBERS = ["x", "y", "level", "low", "high"];

// `old` is the one to change. `taken` are the names in use.
export function specify(view, stream, { sources, taken, old }) {
  const given = old?.definition ?? {};
  const surface = stream.kind === "surface";
  const quantities = [
    ...Object.entries(FEATURES).filter(([name]) => !surface || OF_SURFACES.includes(name)),
    ...sources.map(({ number, name }) => [`source_${number}`, `Source ${number} · ${name}`]),
  ];
  const quantity = select({ name: "quantity", required: true, value: given.quantity, onchange: showNumbers }, quantities);
  const inputs = Object.fromEntries(NUMBERS.map((name) => [name, h("input", { name, type: "number", step: "any", required: !["low", "high"].includes(name), value: given[name] })]));
  const numbers = h(".columns");

  function showNumbers() {
    const [z, x] = [stream.unit, stream.x_unit ?? stream.unit];
    const unit = { peak_position: x, width_at: x, length: x, area: z && x && `${z}·${x}` }[quantity.value] ?? z;
    const entry = (name, label, its) => field(its ? `${label} (${its})` : label, inputs[name]);
    fill(numbers,
      entry("low", "Low limit", unit), entry("high", "High limit", unit),
      quantity.value === "height_at" && [entry("x", "At x", x), surface && entry("y", "At y", x)],
      quantity.value === "width_at" && entry("level", "At level", z),
    );
  }

  function submit({ name = old.name, ...values }) {
    const definition = { quantity: values.quantity, ...Object.fromEntries(NUMBERS.filter((each) => values[each]).map((each) => [each, Number(values[each])])) };
    if (!old && taken.includes(name)) throw new Error(`There is a specification named ${name} already. Choose another name, or change that one.`);
    if (!values.low && !values.high) throw new Error("Give a low limit, a high limit or both.");
    if (definition.low >= definition.high) throw new Error("The low limit must lie below the high limit.");
    return view.api.put(path`streams/${stream.name}/specifications/${name}`, definition);
  }

  showNumbers();
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}", autocomplete: "off" });
  return ask({ title: old ? `Change ${old.name}` : "Add a specification", label: "Save", submit },
    !old && field("Name", name, "Letters, digits, dots, dashes and underscores, such as bead-height."),
    field("Quantity", quantity),
    numbers,
    h("small", "Leave one limit empty for a one-sided specification."),
  );
}
