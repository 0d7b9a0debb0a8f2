// The fields of an envelope: its two outlines, typed in or drawn around good parts.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";
import { button, field, notice } from "../../kit/widgets.js";

const SIDES = { lower: "Lower outline", upper: "Upper outline" };

function pointsIn(text, side) {
  const points = text.split("\n").filter((line) => line.trim()).map((line) => line.trim().split(/\s*[;\s]\s*/).map(Number));
  const wrong = points.findIndex((point) => point.length !== 2 || !point.every(Number.isFinite));
  if (wrong >= 0) throw new Error(`${SIDES[side]}, point ${wrong + 1}: write x and z with a space between them, and with decimal points.`);
  return points.length ? points : null;
}

export function envelopeOf(view, stream, channelOf) {
  const areas = Object.fromEntries(Object.keys(SIDES).map((side) => [side, h("textarea", { rows: 4, spellcheck: "false" })]));
  const [margin, told] = [h("input", { type: "number", step: "any", min: 0 }), h("div")];
  const set = (definition) => Object.entries(areas).forEach(([side, area]) => (area.value = definition[side]?.map((point) => point.join(" ")).join("\n") ?? ""));
  async function draw() {
    try {
      if (!(margin.value > 0)) throw new Error("Give a margin above 0.");
      const { definition, parts } = await view.api.get(path`streams/${stream.name}/envelope`, { margin: margin.value, channel: channelOf() });
      set(definition);
      fill(told, notice("info", `Drawn around the latest ${count(parts)} parts that were neither flagged nor failed.`));
    } catch (error) {
      fill(told, notice("bad", error.message));
    }
  }
  return {
    set,
    read: () => Object.fromEntries(Object.entries(areas).map(([side, area]) => [side, pointsIn(area.value, side)])),
    fields: (unit) => [
      field(unit ? `Margin (${unit})` : "Margin", margin), h(".stack.tight", button("Draw around good parts", draw), told),
      Object.entries(SIDES).map(([side, label]) => field(label, areas[side], "x and z, a point to a line.")),
    ],
  };
}
