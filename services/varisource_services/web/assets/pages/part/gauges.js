// A part's values, each on a bar between the limits that it was judged by.
import { h } from "../../kit/dom.js";
import { known, number, percent, sigmas } from "../../kit/format.js";
import { card } from "../../kit/widgets.js";
import { inSigmas, titleOf } from "../shapes/common.js";

const MARGIN = 0.25; // of the room between the limits, shown beyond each

function gauge(name, value, [low, high], text, limitText) {
  const beyond = value > high || (low !== null && value < low);
  const room = high - (low ?? 0);
  const [left, right] = [low === null ? 0 : low - MARGIN * room, high + MARGIN * room];
  const place = (at) => `${100 * Math.max(0, Math.min((at - left) / (right - left), 1))}%`;
  return h(`.gauge.${beyond ? "beyond" : ""}`,
    h("span", name),
    h("b", text),
    h(".bar", { "aria-hidden": true, style: `--low: ${place(low ?? 0)}; --high: ${place(high)}; --value: ${place(value)}` }),
    h("small", limitText, beyond && [" · ", h("b", "exceeded")]),
  );
}

export function gaugesOf({ scan, model, limits }) {
  const upTo = (name, key, format) => known(scan[key]) && limits[key] > 0 && gauge(name, scan[key], [null, limits[key]], format(scan[key]), `limit ${format(limits[key])}`);
  return card({ title: "Against the limits", about: "The sources flag a part together, through T², and not one by one." },
    model.sources.map((source, at) => {
      const [value, bounds] = [scan.coordinates[source.number - 1], limits.sources[at]];
      const text = `${sigmas(inSigmas(scan, source))} · ${number(value, source.unit)}`;
      return gauge(titleOf(source), value, bounds, text, `limits ${number(bounds[0])} to ${number(bounds[1], source.unit)}`);
    }),
    upTo("All sources together (T²)", "t2", number),
    upTo("Residual", "residual", (value) => number(value, model.unit)),
    upTo("Most unusual patch", "local", number),
    upTo("Points with no reading", "missing", percent),
  );
}
