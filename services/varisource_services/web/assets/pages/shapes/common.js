// What the pages on sources, parts and alarms share.
import { h } from "../../kit/dom.js";
import { known } from "../../kit/format.js";
import { linkPoints } from "../../kit/view.js";
import { badge } from "../../kit/widgets.js";

export const titleOf = (source) => `Source ${source.number}: ${source.name}`;
export const axisTitleOf = (source) => (source.name.length > 24 ? `Source ${source.number}` : titleOf(source));
export const unitsOf = (curve) => ({ x: curve.x_unit, z: curve.unit });
export const movementInWords = ({ kind, between, channel }) => `the ${kind}${channel && ` of ${channel}`}${between ? ` from ${between.join(" to ")}` : ""}`;
export const tagOf = (scan, name) => (Object.hasOwn(scan.tags, name) ? scan.tags[name] : null);
export const tagNames = (scans) => [...new Set(scans.flatMap((scan) => Object.keys(scan.tags)))].sort();
export const inSigmas = (scan, source) => (known(scan.coordinates?.[source.number - 1]) ? scan.coordinates[source.number - 1] / source.sigma : null);
export const { minus } = Figures;
export const residualUnitOf = (model) => (model.channels ? "× noise" : model.unit);

// Where the colours end. A few stray points must not leave the rest pale.
export function reachOf(values, share = 0.998) {
  const sizes = Float64Array.from(values.filter(known), Math.abs).sort();
  return sizes[Math.round(share * (sizes.length - 1))] || 1e-9;
}

// A list of coordinates for the API, from [source number, coordinate] pairs.
export function coordinatesOf(pairs) {
  const bySource = new Map(pairs);
  return Array.from({ length: Math.max(0, ...bySource.keys()) }, (_, at) => bySource.get(at + 1) ?? null);
}

export function flagOf(scan) {
  if (scan.model === null) return badge("no score yet");
  if (!scan.coordinates) return badge("not scored", "warn");
  return scan.flag ? badge("flagged", "bad") : badge("not flagged", "good");
}

export const chips = (tags) => h(".chips", Object.entries(tags).map(([name, value]) => h("span", h("small", name), " ", String(value))));

// A figure with no room for titles or a legend.
export function small({ data, layout }) {
  for (const name of ["xaxis", "yaxis"]) Object.assign(layout[name], { title: { text: "" }, nticks: 4, fixedrange: true });
  for (const trace of data) if (trace.colorbar) Object.assign(trace.colorbar, { title: { text: "" }, thickness: 6, xpad: 2, ypad: 0 });
  return { data, layout: { ...layout, annotations: [], showlegend: false, font: { ...layout.font, size: 10 }, margin: { l: 24, r: 4, t: 4, b: 20 } } };
}

// Call it after each drawing. `linkOf` gets the sequence number of a part that is clicked.
export const linkParts = (element, linkOf) => linkPoints(element, ({ customdata }) => customdata && linkOf(customdata));

// The limits of the chart period that `isIt` picks, or else the model's own. Where they lack the one
// for a patch, the current charts may tell it.
export async function limitsOf(view, model, isIt) {
  const periods = await view.api.all(view.route("/limits"));
  const period = periods.find((each) => each.model === model.id && isIt(each));
  if (!period || known(period.limits.local)) return (period ?? model).limits;
  const charts = await view.api.get(view.route("/charts"), { limit: 1 });
  const shared = (id) => periods.find((each) => each.id === id)?.limits_id === period.limits_id;
  return { ...period.limits, local: charts.items.find((chart) => chart.statistic === "local" && shared(chart.period))?.high };
}
