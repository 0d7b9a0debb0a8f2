// A chart of a whole stream on which a span of scans is chosen, by dragging or by typing its ends.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { counted } from "../../kit/format.js";
import { plot } from "../../kit/view.js";
import { field } from "../../kit/widgets.js";
import { heightOf, labelOf, seriesFigure, spanBetween } from "./figure.js";

const MOST_SOURCES = 2;

// The keyboard's way to a span. `show` puts one into the fields.
export function spanFields(scans, onpick) {
  const end = () => h("input.scan", { type: "number", min: 1, step: 1, onchange });
  const [first, last] = [end(), end()];
  function onchange() {
    if (first.valueAsNumber > last.valueAsNumber) return; // the other end is yet to be typed
    const span = spanBetween([first.valueAsNumber || 1, last.valueAsNumber || scans()], scans());
    if (span) onpick(span);
  }
  const show = (span) => ([first.value, last.value] = [span?.first ?? "", span?.last ?? ""]);
  return { fields: [field("From scan", first), field("To scan", last)], show };
}

// Before a model there are no scores, so the chart shows when each part was measured.
function panelsOf(series) {
  const sources = series.statistics.filter(({ name }) => name).slice(0, MOST_SOURCES);
  const shown = [...sources, ...series.statistics.filter(({ statistic }) => statistic === "residual")];
  if (shown.length) return shown.map((statistic) => ({ series, statistic, title: labelOf(statistic) }));
  const times = series.points.measured_at.map(Date.parse);
  const start = Math.min(...times);
  const statistic = { statistic: "time", unit: "h", values: times.map((time) => (time - start) / 3600e3) };
  return [{ series, statistic, title: "Time since the first part" }];
}

// `stream` is its name or its description. It gives { pick(span) }, to move the choice from outside.
export async function spanPicker(view, element, stream, { first, last, onpick }) {
  const route = path`streams/${stream.name ?? stream}`;
  const [about, series] = await Promise.all([view.api.get(route), view.api.get(`${route}/series`, { points: 2000 })]);
  if (!series.scans) {
    fill(element, h("p.quiet", "The stream has no scans to choose from yet."));
    return { pick() {} };
  }
  const scans = series.last_sequence;
  const panels = panelsOf(series);
  const height = heightOf(panels.length, panels.length > 1 ? 80 : 140);
  const chart = plot("The stream's parts in order of arrival, with the chosen span", "series");
  const size = h("span.quiet.beside", { role: "status" });
  const { fields, show } = spanFields(() => scans, choose);
  chart.style.height = `${height}px`;
  fill(element, h(".stack.tight", chart, h(".row.fields", fields, size)));

  function pick(selection) {
    show(selection);
    size.textContent = selection ? `${counted(selection.last - selection.first + 1, "scan")} chosen` : "Drag across the chart, or type the ends.";
    return view.draw(chart, seriesFigure({ series, panels, zone: about.time_zone, selection, drag: "select", width: chart.clientWidth, height }));
  }
  function choose(span) {
    pick(span);
    onpick(span);
  }
  await pick(first || last ? spanBetween([Number(first) || 1, Number(last) || scans], scans) : null);
  chart.on?.("plotly_selected", (event) => {
    const span = event?.range && spanBetween(event.range.x, scans);
    if (span) choose(span);
  });
  return { pick };
}
