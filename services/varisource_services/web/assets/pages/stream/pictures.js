// What the address asks for, fetched: { series, notes, height, figure({ width, drag, selection }) }.
import { path } from "../../kit/api.js";
import { clock, count, counted, number } from "../../kit/format.js";
import { isJoint, partsOf, statisticOf, textbookOf } from "./choices.js";
import { MOST_GROUPS, adjustedFor, byFrequency, heightOf, inOrder, labelOf, seriesFigure } from "./figure.js";

const MOST_TEXTBOOK_POINTS = 1000;
const SPLIT_POINTS = 1000;

// Limits differ in what they accept, so a span with several says which scans are adjusted.
function adjustments({ periods, first_sequence: first, last_sequence: last }) {
  const runs = [];
  for (const { adjusted_for: tags, first_sequence: from, last_sequence: to } of periods) {
    if (runs.at(-1)?.words === adjustedFor(tags)) runs.at(-1).to = to;
    else runs.push({ words: adjustedFor(tags), from, to });
  }
  const where = ({ from, to }) => (runs.length > 1 ? ` in scans ${count(Math.max(from, first))} to ${count(Math.min(to, last))}` : "");
  return runs.filter(({ words }) => words).map((run) => `Sources are ${run.words}${where(run)}: each part is drawn less what is normal for its tags.`);
}

function stacked(series, panels, notes, more) {
  const height = heightOf(panels.length, panels.length > 3 ? 96 : panels.length > 1 ? 112 : 280);
  notes.push(...adjustments(series));
  if (series.cut_short) notes.push(`The span is too long for one chart, so it starts at scan ${count(series.first_sequence)}.`);
  if (panels.some((panel) => panel.series.bucket > 1)) {
    const bucket = Math.max(...panels.map((panel) => panel.series.bucket));
    notes.push(`Thinned to the highest and lowest of every ${counted(bucket, "part")}, with flagged parts and every alarm. Zoom in to see each part.`);
  }
  return { series, notes, height, figure: (state) => seriesFigure({ series, panels, height, ...more, ...state }) };
}

// Each value is thinned by itself, so that a small group keeps its own extremes.
async function split(view, stream, series, name) {
  const every = byFrequency(series.points.colour);
  if (!every.length) return { series, lack: `None of these parts has the tag ${name}. Choose another tag or range.` };
  const values = inOrder(every.slice(0, MOST_GROUPS));
  const { statistic } = statisticOf(view.query, series.statistics);
  const asked = { ...partsOf(view.query), first: series.first_sequence, last: series.last_sequence, points: SPLIT_POINTS };
  const panels = await Promise.all(values.map(async (value) => {
    const own = await view.api.get(path`streams/${stream.name}/series`, { ...asked, tag: [...asked.tag.filter((tag) => !tag.startsWith(`${name}:`)), `${name}:${value}`] });
    const its = own.statistics.find((each) => each.statistic === statistic);
    return its && { series: own, statistic: its, title: `${name} ${value}: ${labelOf(its)}` };
  }));
  const notes = every.length > values.length ? [`Only the ${values.length} commonest values of ${name} are shown.`] : [];
  return stacked(series, panels.filter(Boolean), notes, { zone: stream.time_zone, alike: true });
}

async function textbook(view, stream, series, options) {
  const { tag, since, until } = partsOf(view.query);
  const active = series.periods.at(-1).model === stream.active_model;
  const offered = series.statistics.filter(({ statistic }) => series.periods.at(-1).limits[statistic]);
  const { statistic, unit } = isJoint(options.type) ? { statistic: "t2" } : statisticOf(view.query, offered);
  const limit = Math.min(Math.ceil(series.scans / (options.subgroup ?? 1)), MOST_TEXTBOOK_POINTS);
  const chart = active && (await view.api.get(path`streams/${stream.name}/charts/${statistic}`, { ...options, tag, since, until, limit, cursor: series.last_sequence + 1 }));
  if (!chart || !chart.traces[0].points.length) {
    return { series, lack: "Textbook charts take the live parts since the model or the limits last changed, and too few lie in this range. Choose a later range, or “All sources”." };
  }
  for (const point of chart.traces.flatMap(({ points }) => points)) point.measured_at &&= clock(point.measured_at, stream.time_zone);
  const sigma = (value) => number(value, chart.scale === "linear" ? unit : "");
  const notes = [
    `The latest ${counted(chart.traces[0].points.length, "point")} of this range under the present limits. Signals here raise no alarm.`,
    chart.sigmas ? `Limits use the within sigma, ${sigma(chart.sigmas.within)} (${chart.estimator}); the overall sigma is ${sigma(chart.sigmas.overall)}.` : `Estimator: ${chart.estimator}.`,
    ...chart.notes,
  ];
  const spans = series.alarms.map((alarm) => ({ first: alarm.first_sequence, last: alarm.last_sequence, label: `Alarm ${alarm.id}` }));
  const height = 220 + 150 * chart.traces.length;
  function figure({ drag, selection }) {
    const { data, layout } = Figures.textbookChart({ chart, unit, events: series.events, spans: [...spans, ...(selection ? [{ ...selection, faint: true }] : [])] });
    for (const name of Object.keys(layout).filter((key) => key.startsWith("yaxis"))) layout[name].fixedrange = true;
    return { data, layout: { ...layout, height, dragmode: drag, selectdirection: "h", selections: [] } };
  }
  return { series, notes, height, figure };
}

// Where there is nothing to draw, `lack` says why.
export async function picture(view, stream, tags) {
  const { query } = view;
  const options = textbookOf(query);
  const colour = options ? null : (query.get("split") ?? query.get("colour"));
  const series = await view.api.get(path`streams/${stream.name}/series`, { ...partsOf(query), colour });
  if (!series.scans || !series.statistics.length) return { series, lack: stream.scans ? "No part in this range matches. Widen it, or remove a filter." : "No part has come yet." };
  if (options) return textbook(view, stream, series, options);
  if (query.has("split")) return split(view, stream, series, colour);
  const shown = series.statistics.filter(({ statistic, values }) => (["t2", "local"].includes(statistic) ? query.has("more") && values.some(Number.isFinite) : true));
  const panels = shown.map((statistic) => ({ series, statistic, title: labelOf(statistic) }));
  const tag = colour && (tags.find(({ name }) => name === colour) ?? { name: colour });
  return stacked(series, panels, [], { zone: stream.time_zone, tag });
}
