// A part's values, each on a bar with the limit that was applied to it.
import { h } from "../../kit/dom.js";
import { known, number, percent } from "../../kit/format.js";
import { card } from "../../kit/widgets.js";
import { residualUnitOf, titleOf } from "../shapes/common.js";
import { adjustedFor } from "../stream/figure.js";

const MARGIN = 0.25; // of the room between the limits, shown beyond each

// With a `low`, these are a source's usual range, and a part outside it has exceeded nothing.
function gauge(name, value, [low, high], text, limitText) {
  const outside = value > high || (low !== null && value < low);
  const room = high - (low ?? 0);
  const [left, right] = [low === null ? 0 : low - MARGIN * room, high + MARGIN * room];
  const place = (at) => `${100 * Math.max(0, Math.min((at - left) / (right - left), 1))}%`;
  return h(`.gauge.${outside && low === null ? "beyond" : ""}`,
    h("span", name),
    h("b", text),
    h(".bar", { "aria-hidden": true, style: `--low: ${place(low ?? 0)}; --high: ${place(high)}; --value: ${place(value)}` }),
    h("small", limitText, outside && [" · ", low === null ? h("b", "exceeded") : "unusual"]),
  );
}

export function gaugesOf({ scan, model, limits }) {
  function upTo(name, key, format) {
    const own = scan[`${key}_limit`];
    const limit = own ?? limits[key];
    const words = `limit ${format(limit)}`;
    const differs = known(own) && format(own) !== format(limits[key]);
    return known(scan[key]) && limit > 0 && gauge(name, scan[key], [null, limit], format(scan[key]), differs ? `${words} for this scan, ${format(limits[key])} as a rule` : words);
  }
  const isAdjusted = scan.adjusted && limits.adjusted_for.length > 0;
  const adjusted = isAdjusted ? ` They are ${adjustedFor(limits.adjusted_for)}.` : "";
  return card({ title: "Against the limits", about: `The sources flag a part together, through T², and not one by one.${adjusted}` },
    model.sources.map((source, at) => {
      const [value, [low, high]] = [(scan.adjusted ?? scan.coordinates)[source.number - 1], limits.sources[at]];
      if (!known(value)) return h(".gauge", h("span", titleOf(source)), h("b", "–"), h("small", "this scan doesn't show it"));
      const measured = isAdjusted ? `${number(scan.coordinates[source.number - 1], source.unit)} as measured · ` : "";
      return gauge(titleOf(source), value, [low, high], number(value, source.unit), `${measured}usually ${number(low)} to ${number(high, source.unit)}`);
    }),
    upTo("All sources together (T²)", "t2", number),
    upTo("Residual", "residual", (value) => number(value, residualUnitOf(model))),
    upTo("Most unusual patch", "local", number),
    upTo("Points with no reading", "missing", percent),
  );
}
