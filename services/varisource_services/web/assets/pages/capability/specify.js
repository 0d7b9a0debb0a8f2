// One specification: in words, and its form.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { askToChange } from "../../kit/edits.js";
import { number } from "../../kit/format.js";
import { field, select } from "../../kit/widgets.js";
import { envelopeOf } from "./envelope.js";

const FEATURES = {
  peak_height: "Peak height", lowest_height: "Lowest height", mean_height: "Mean height", height_at: "Height at a place",
  peak_position: "Position of the peak", width_at: "Width at a level", area: "Area", length: "Length", deviation: "Deviation from the nominal mesh",
  window: "Window on the curve", envelope: "Envelope around the curve",
};
const OF_SURFACES = ["peak_height", "lowest_height", "mean_height", "height_at", "deviation"];
const LENGTH = /^([cmnuµμ]?m|in|inch)$/; // which x then shares
const NUMBERS = ["x", "y", "level", "low", "high"];
// The fields of each kind of zone, in the order of its numbers. Those of z may be left empty.
const ZONES = {
  box: ["From x", "To x", "From y", "To y", "From z", "To z"],
  disc: ["Centre x", "Centre y", "Centre z", "Radius"],
};

export const labelOf = (item) => quantityOf(item) + (item.definition.channel ? ` in channel ${item.definition.channel}` : "");

function quantityOf({ definition: { quantity, x, y, level, box, disc, span }, source_name }) {
  if (span) return `The curve from x = ${span.join(" to ")}`;
  if (box) return `${FEATURES.deviation} in ${[..."xyz"].slice(0, box.length / 2).map((axis, at) => `${axis} = ${box[2 * at]} to ${box[2 * at + 1]}`).join(", ")}`;
  if (disc) return `${FEATURES.deviation} within ${disc.at(-1)} of (${disc.slice(0, -1).join(", ")})`;
  if (quantity === "height_at") return `Height at x = ${x}${y == null ? "" : `, y = ${y}`}`;
  if (quantity === "width_at") return `Width at level ${level}`;
  return FEATURES[quantity] ?? [quantity.replace("source_", "Source "), source_name].filter(Boolean).join(" · ");
}

export function limitsOf({ definition: { low, high, lower, upper }, unit }) {
  if (lower || upper) return lower && upper ? "between two outlines" : `${lower ? "above" : "below"} one outline`;
  const exact = (value, its) => number(value, its, 10);
  return low == null ? `at most ${exact(high, unit)}` : high == null ? `at least ${exact(low, unit)}` : `${exact(low)} to ${exact(high, unit)}`;
}

// `model` may be missing.
export function unitOf({ quantity, channel }, stream, model) {
  if (quantity.startsWith("source_")) return model?.sources.find(({ number }) => quantity === `source_${number}`)?.unit ?? "";
  const units = model?.channels?.find(({ name }) => name.toLowerCase() === channel?.toLowerCase()) ?? stream;
  const [z, x] = [units.unit, units.x_unit ?? (LENGTH.test(units.unit) ? units.unit : "")];
  return { peak_position: x, width_at: x, length: x, area: z && x && (z === x ? `${z}²` : `${z}·${x}`) }[quantity] ?? z;
}

// The whole part, or a box or a disc on the nominal mesh.
function zoneOf(onchange) {
  const kind = select({ name: "zone", onchange }, [["", "The whole part"], ["box", "A box"], ["disc", "A disc"]]);
  const inputs = Object.fromEntries(Object.entries(ZONES).map(([name, labels]) => [name, labels.map((label) => h("input", { type: "number", step: "any", required: !label.endsWith("z") }))]));
  const numbers = (name) => (kind.value === name ? inputs[name].filter(({ value }) => value).map(({ value }) => Number(value)) : null);
  return {
    read: () => ({ box: numbers("box"), disc: numbers("disc") }),
    set({ box, disc }) {
      kind.value = box ? "box" : disc ? "disc" : "";
      const values = box ?? (disc?.length === 3 ? [disc[0], disc[1], "", disc[2]] : disc);
      inputs[kind.value]?.forEach((input, at) => (input.value = values[at] ?? ""));
    },
    fields: (unit) => [
      field("Zone", kind), h("small", "In the nominal mesh's own frame. With z left empty, a zone goes right through the part."),
      inputs[kind.value]?.map((input, at) => field(ZONES[kind.value][at] + (unit ? ` (${unit})` : ""), input)),
    ],
  };
}

// `old` is the one to change. `taken` are the names in use, and `channels` those of the model, if it has any.
export function specify(view, stream, { sources, channels, taken, old }) {
  let given = old?.definition ?? {};
  const surface = stream.kind === "surface";
  const quantities = [
    ...Object.entries(FEATURES).filter(([name]) => (surface ? OF_SURFACES.includes(name) : name !== "deviation")),
    ...sources.map(({ number, name }) => [`source_${number}`, `Source ${number} · ${name}`]),
  ];
  const quantity = select({ name: "quantity", required: true, value: given.quantity, onchange: showNumbers }, quantities);
  const inputs = Object.fromEntries(NUMBERS.map((name) => [name, h("input", { name, type: "number", step: "any", required: !["low", "high"].includes(name), value: given[name] })]));
  const chosen = channels?.find(({ name }) => name.toLowerCase() === given.channel?.toLowerCase());
  const channel = channels && select({ name: "channel", value: chosen?.name, onchange: showNumbers }, channels.map(({ name }) => [name, name]));
  const [where, numbers] = [channels && field("Channel", channel), h(".columns")];
  const zone = zoneOf(showNumbers);
  zone.set(given);
  const span = [0, 1].map((at) => h("input", { type: "number", step: "any", required: true, value: given.span?.[at] }));
  const envelope = envelopeOf(view, stream, () => channel?.value);
  envelope.set(given);

  function showNumbers() {
    const [unit, x, z] = [quantity.value, "length", "peak_height"].map((each) => unitOf({ quantity: each, channel: channel?.value }, stream, { sources, channels }));
    if (channels) where.hidden = channel.disabled = quantity.value.startsWith("source_");
    const entry = (name, label, its) => field(its ? `${label} (${its})` : label, inputs[name]);
    fill(numbers,
      quantity.value === "envelope" ? envelope.fields(z) : [entry("low", "Low limit", unit), entry("high", "High limit", unit)],
      quantity.value === "window" && ["From x", "To x"].map((label, at) => field(x ? `${label} (${x})` : label, span[at])),
      quantity.value === "height_at" && [entry("x", "At x", x), surface && entry("y", "At y", x)],
      quantity.value === "width_at" && entry("level", "At level", z),
      quantity.value === "deviation" && zone.fields(z),
    );
  }

  function submit({ name = old.name, ...values }, base) {
    const definition = { quantity: values.quantity, channel: values.channel ?? null, ...Object.fromEntries(NUMBERS.map((each) => [each, values[each] ? Number(values[each]) : null])) };
    if (values.quantity === "deviation") Object.assign(definition, zone.read());
    if (values.quantity === "window") definition.span = span.map(({ value }) => Number(value));
    if (values.quantity === "envelope") Object.assign(definition, envelope.read());
    if (!old && taken.includes(name)) throw new Error(`There is a specification named ${name} already. Choose another name, or change that one.`);
    if (values.quantity !== "envelope" && !values.low && !values.high) throw new Error("Give a low limit, a high limit or both.");
    if (values.low && values.high && definition.low >= definition.high) throw new Error("The low limit must lie below the high limit.");
    return view.api.put(path`streams/${stream.name}/specifications/${name}`, definition, base);
  }

  // What wasn't typed in follows the colleague's change, so that saving again doesn't undo it.
  async function present() {
    const { items } = await view.api.get(path`streams/${stream.name}/specifications`);
    const now = items.find((item) => item.name === (old?.name ?? name.value));
    if (!now) return "There is no specification of this name now. Saving makes one.";
    if (old && [given, now.definition].every((each) => each.quantity === quantity.value)) {
      for (const each of NUMBERS) if (inputs[each].value === String(given[each] ?? "")) inputs[each].value = now.definition[each] ?? "";
      if (JSON.stringify(zone.read()) === JSON.stringify({ box: given.box ?? null, disc: given.disc ?? null })) zone.set(now.definition);
      span.forEach((input, at) => input.value === String(given.span?.[at]) && (input.value = now.definition.span[at]));
      if (JSON.stringify(envelope.read()) === JSON.stringify({ lower: given.lower ?? null, upper: given.upper ?? null })) envelope.set(now.definition);
      showNumbers();
      given = now.definition;
    }
    return `It is now ${labelOf(now)}: ${limitsOf(now)}. Saving replaces that.`;
  }

  showNumbers();
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}", autocomplete: "off" });
  return askToChange(view, stream, { title: old ? `Change ${old.name}` : "Add a specification", label: "Save", submit, present },
    !old && field("Name", name, "Letters, digits, dots, dashes and underscores, such as bead-height."),
    field("Quantity", quantity),
    where,
    numbers,
    h("small", "Leave one limit empty for a one-sided specification. It judges every part from the next scan on."),
  );
}
