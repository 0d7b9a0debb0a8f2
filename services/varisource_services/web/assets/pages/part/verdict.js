// The verdict that a scan was given, rule by rule, as the rules then stood.
import { h } from "../../kit/dom.js";
import { number } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { plot } from "../../kit/view.js";
import { card, table } from "../../kit/widgets.js";
import { labelOf, limitsOf, unitOf } from "../capability/specify.js";
import { boundedCurves, FLAG_RULE, verdictOf } from "../verdicts/common.js";

export async function judgementOf({ view, stream, scan, model }) {
  if (!scan.rules) return { start() {} };
  const rules = await view.api.get(view.route(`/rules/${scan.rules}`));
  const named = Object.entries(rules.specifications);
  const row = (rule, name, asked, value) => {
    const own = scan.verdict_reasons.filter((reason) => reason.rule === rule);
    return [[h("b", name), h("small.below", asked)], [verdictOf(own[0] ?? { verdict: "pass" }), " ", value, own.map(({ message }) => h("small.below", message))]];
  };
  // The value of a window, an envelope or a deviation is a distance, which its limits don't explain.
  const valueOf = ({ name, definition, unit }) => !["window", "envelope", "deviation"].includes(definition.quantity) && scan.quantities[name] !== null && h("span.unbroken", number(scan.quantities[name], unit, 5));
  const items = named.map(([name, definition]) => ({ name, definition, unit: unitOf(definition, stream, model) }));
  const rows = items.map((item) => row(item.name, item.name, `${labelOf(item)}: ${limitsOf(item)}`, valueOf(item)));
  if (rules.fail_flagged && scan.coordinates) rows.push(row(FLAG_RULE, "Flag", "It must not be flagged"));
  const pictures = (scan.prepared && !scan.raw.views ? boundedCurves(scan.prepared, "scan", named) : []).map(([title, figure]) => [plot(title), figure]);
  return {
    element: card({ title: ["Verdict ", verdictOf(scan)], about: ["By ", h("a", { href: links.verdicts(stream.name) }, `version ${scan.rules} of the rules`), "."] },
      scan.verdict_reasons.filter(({ rule }) => !rule).map(({ message }) => h("p", message)),
      rows.length > 0 && table([], rows), pictures.map(([element]) => element),
    ),
    async start() {
      for (const [element, figure] of pictures) await view.draw(element, figure);
    },
  };
}
