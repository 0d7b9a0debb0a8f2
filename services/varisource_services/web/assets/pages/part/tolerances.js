// The scan against each of the stream's tolerances on the nominal mesh.
import { h } from "../../kit/dom.js";
import { plot } from "../../kit/view.js";
import { badge, card } from "../../kit/widgets.js";
import { labelOf, limitsOf } from "../capability/specify.js";

const RESULTS = { true: ["Within", "good"], false: ["Out of tolerance", "bad"], null: ["Not judged", "warn"] };

export function tolerancesOf({ view, scan, canvas }) {
  const shown = (scan.prepared?.tolerances ?? []).map((each) => ({ ...each, unit: canvas.unit, element: plot(`${each.name}: deviation from the nominal mesh`) }));
  return {
    elements: shown.map((each) =>
      card({ title: [each.name, " ", badge(...RESULTS[each.within])], about: `${labelOf(each)}: ${limitsOf(each)}` }, h("p", each.words), each.element)),
    async start() {
      for (const each of shown) await view.draw(each.element, canvas.tolerance(each));
    },
  };
}
