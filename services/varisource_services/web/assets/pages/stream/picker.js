// A chart of a whole stream on which a span of scans is chosen, by dragging or by typing its ends.
import { fill, h } from "../../kit/dom.js";
import { counted } from "../../kit/format.js";
import { plot } from "../../kit/view.js";
import { field, notice } from "../../kit/widgets.js";
import { heightOf, labelOf, seriesFigure, spanBetween } from "./figure.js";

const MOST_SOURCES = 2;

// The keyboard's way to a span. `onpick` gets null while the fields hold none. Only `show` writes
// to them, so that what is being typed is left alone.
export function spanFields(scans, onpick) {
  const end = (placeholder) => h("input.scan", { type: "number", min: 1, step: 1, placeholder, oninput });
  const [first, last] = [end("first"), end("latest")];
  function oninput() {
    const ends = [first.valueAsNumber || 1, last.valueAsNumber || scans()];
    onpick((first.value || last.value) && ends[0] <= ends[1] ? spanBetween(ends, scans()) : null);
  }
  const show = (span) => ([first.value, last.value] = [span?.first ?? "", span?.last ?? ""]);
  return { fields: [field("From scan", first), field("To scan", last)], show };
}

// Before a model there are no scores, so the chart shows when each part was measured.
function panelsOf(series) {
  const sources = series.statistics.filter(({ name }) => name).slice(0, MOST_SOURCES);
  const shown = [...sources, ...series.statistics.filter(({ statistic }) => statistic === "residual")];
  if (shown.length) return shown.map((statistic) => ({ series, statistic, title: labelOf(statistic) }));
  const { measured_at, sequence } = series.points;
  if (measured_at.includes(null)) return [{ series, statistic: { statistic: "scan", unit: "", values: sequence }, title: "Scans, in their order of arrival" }];
  const times = measured_at.map(Date.parse);
  const start = Math.min(...times);
  const statistic = { statistic: "time", unit: "h", values: times.map((time) => (time - start) / 3600e3) };
  return [{ series, statistic, title: "Time since the first part" }];
}

// `onpick` gets each new span, or null.
export async function spanPicker(view, element, stream, { first, last, onpick }) {
  const series = await view.api.get(view.route("/series"), { points: 2000 });
  if (!series.scans) return fill(element, h("p.quiet", "The stream has no scans to choose from yet."));
  const scans = series.last_sequence;
  const panels = panelsOf(series);
  const height = heightOf(panels.length, panels.length > 1 ? 80 : 140);
  const chart = plot("The stream's parts in order of arrival, with the chosen span", "series");
  const size = h("span.quiet.beside", { role: "status" });
  const warning = h("div", { role: "status" });
  const { fields, show } = spanFields(() => scans, choose);
  chart.style.height = `${height}px`;
  fill(element, h(".stack.tight", chart, h(".row.fields", fields, size), warning));

  function draw(selection) {
    const held = series.alarms.filter((alarm) => selection && alarm.first_sequence <= selection.last && (alarm.last_sequence ?? scans) >= selection.first);
    size.textContent = selection ? `${counted(selection.last - selection.first + 1, "scan")} chosen` : "Drag across the chart, or type the ends, the lower one first.";
    fill(warning, held.length > 0 && notice("warn", `This span holds parts of ${held.length > 1 ? counted(held.length, "alarm") : `alarm ${held[0].id}`}. A model that learns from them takes their change as normal.`));
    return view.draw(chart, (width) => seriesFigure({ series, panels, zone: stream.time_zone, selection, drag: "select", width, height }));
  }
  function choose(span) {
    draw(span);
    onpick(span);
  }
  show({ first, last });
  await draw({ first, last });
  chart.on?.("plotly_selected", (event) => {
    const span = event?.range && spanBetween(event.range.x, scans);
    if (!span) return;
    show(span);
    choose(span);
  });
}
