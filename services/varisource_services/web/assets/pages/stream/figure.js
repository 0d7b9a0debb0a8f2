// A series from the API as a Plotly figure: one panel above another, on one axis of scan numbers.
import { known, number, sentenceCase } from "../../kit/format.js";

const { plain, limitLine, boundsOf, ownLimit, COLOURS: { BLUE, ORANGE, AMBER, GREEN, PINK, GREY, INK } } = Figures;
const QUIET = "#52606d";
const GROUPS = [[BLUE, "circle"], [AMBER, "square"], [GREEN, "star-triangle-up"], [PINK, "cross"], ["#56b4e9", "pentagon"], [INK, "x"]];
export const MOST_GROUPS = GROUPS.length;
const MARGIN = { l: 58, r: 14, t: 66, b: 46 };
const GAP = 34; // pixels between panels, where the titles are
const MOST_LABELS = 6;
const [LABEL_WIDTH, LETTER_WIDTH] = [80, 7]; // pixels
const NARROW = 560; // below this width the legend takes two rows

export const labelOf = ({ statistic, name }) =>
  ({ t2: "T²", local: "Local residual" })[statistic] ?? [sentenceCase(statistic), name].filter(Boolean).join(" · ");
export const adjustedFor = (tags) => (tags.length ? `adjusted for ${new Intl.ListFormat("en-GB").format(tags)}` : "");
export const inOrder = (values) => values.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }));

export function byFrequency(values) {
  const counts = new Map();
  for (const value of values) if (value != null) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
}

const formats = new Map();
// As `clock`, with a formatter that is kept, since a chart has thousands of times.
function timesOf(series, timeZone) {
  if (!formats.has(timeZone)) formats.set(timeZone, new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" }));
  return series.points.measured_at.map((time) => time && formats.get(timeZone).format(new Date(time)));
}

// The limits and the bulk of the parts stay on the scale. A wild part is drawn at its edge.
function scaleOf(panels) {
  const sorted = Float64Array.from(panels.flatMap(({ statistic }) => statistic.values).filter(known)).sort();
  const limits = panels.flatMap(({ series, statistic }) => series.periods.flatMap((period) => period.limits[statistic.statistic] ?? []));
  const core = [...limits.map((limit) => limit ?? 0), ...[0.02, 0.98].map((share) => sorted[Math.round(share * (sorted.length - 1))])].filter(known);
  if (!core.length) return [0, 1];
  const [low, high] = [Math.min(...core), Math.max(...core)];
  const reach = high - low || 1;
  return [Math.max(low - reach, Math.min(low, sorted[0] ?? low)), Math.min(high + reach, Math.max(high, sorted.at(-1) ?? high))];
}

// Which points are drawn in which way: by a tag's commonest values, by its number, or plainly.
function groupsOf({ points }, tag) {
  const where = (test) => [...points.sequence.keys()].filter(test);
  if (!tag || !points.colour) {
    return [
      { name: "part", marker: { color: BLUE }, members: where((at) => !points.flag[at] && !points.history[at]) },
      { name: "history", marker: { color: QUIET }, members: where((at) => !points.flag[at] && points.history[at]) },
      { name: "flagged part", marker: { color: ORANGE, symbol: "diamond", size: 7, opacity: 1 }, members: where((at) => points.flag[at]) },
    ];
  }
  const rings = { name: "flagged part", marker: { color: QUIET, symbol: "circle-open", size: 9, opacity: 0.6 }, members: where((at) => points.flag[at]) };
  if (tag.numeric && tag.distinct > MOST_GROUPS) {
    const valued = (at) => points.colour[at] != null && known(Number(points.colour[at]));
    return [{ name: `no ${tag.name}`, marker: { color: GREY }, members: where((at) => !valued(at)) }, { graded: true, marker: { coloraxis: "coloraxis", size: 5 }, members: where(valued) }, rings];
  }
  const values = inOrder(byFrequency(points.colour).slice(0, MOST_GROUPS));
  return [
    { name: "other", marker: { color: GREY }, members: where((at) => !values.includes(points.colour[at])) },
    ...values.map((value, n) => ({ name: `${tag.name} ${value}`.slice(0, 40), marker: { color: GROUPS[n][0], symbol: GROUPS[n][1], size: 5 }, members: where((at) => points.colour[at] === value) })),
    rings,
  ];
}

function tracesOf({ series, statistic: { statistic, values, limits: own, unit } }, [bottom, top], times, tag) {
  const { sequence, part_id, flag, colour } = series.points;
  const height = (at) => Math.min(Math.max(values[at] ?? bottom, bottom), top);
  const text = (at) => [part_id[at], times[at], known(values[at]) ? number(values[at], unit, 4) : "not scored", ownLimit(own?.[at]), tag && colour?.[at] != null && `${tag.name} ${colour[at]}`, flag[at] && "flagged"];
  const dots = ({ name = "", marker, members, graded }) => ({
    name: plain(name), showlegend: !graded, mode: "markers", hoverinfo: "text", cliponaxis: false,
    x: members.map((at) => sequence[at]), y: members.map(height),
    text: members.map((at) => text(at).filter(Boolean).map(plain).join("<br>")),
    marker: {
      size: 4, opacity: 0.75, ...marker, ...(graded && { color: members.map((at) => Number(colour[at])) }),
      symbol: members.map((at) => (values[at] > top ? "triangle-up" : known(values[at]) && values[at] < bottom ? "triangle-down" : (marker.symbol ?? "circle"))),
    },
  });
  const judged = series.periods.filter(({ limits }) => limits[statistic]);
  const isJudged = (at) => judged.some((period) => sequence[at] >= period.first_sequence && sequence[at] <= period.last_sequence);
  const unscored = [...sequence.keys()].filter((at) => flag[at] && !known(values[at]) && isJudged(at));
  const points = own ? sequence.map((each, at) => ({ sequence: each, value: values[at], limit: own[at] })) : [];
  const endsOf = (period) => [Math.max(period.first_sequence, series.first_sequence), Math.min(period.last_sequence, series.last_sequence)];
  const lines = judged.flatMap((period) => period.limits[statistic].filter(known).map((level) => limitLine(endsOf(period), level, points, top)));
  const { name, ...style } = boundsOf(judged[0]?.limits[statistic][0]);
  const between = series.bucket > 1 ? [...sequence.keys()].filter((at) => known(values[at]) && !flag[at]) : [];
  return [
    // With nothing between them, the extremes would look like two populations.
    { name: "parts between", mode: "lines", hoverinfo: "skip", line: { color: "#cfe3f0", width: 2 }, x: between.map((at) => sequence[at]), y: between.map(height) },
    ...groupsOf(series, tag).map((group) => dots({ ...group, members: group.members.filter((at) => known(values[at])) })),
    dots({ name: "not scored", marker: { color: INK, size: 7, symbol: "x-thin-open" }, members: unscored }),
    { name, mode: "lines", hoverinfo: "skip", line: { width: 1, ...style }, x: lines.flatMap(({ x }) => [...x, null]), y: lines.flatMap(({ y }) => [...y, null]) },
  ].filter((trace) => trace.x.length);
}

// Scan numbers, each above the time of the nearest part that is drawn.
function ticksOf({ points: { sequence } }, times, [left, right], width) {
  const rough = Math.max((right - left) / Math.max(width / 150, 2.5), 1);
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const tickvals = [];
  for (let at = Math.max(Math.ceil(left / step), 1) * step; at <= right; at += step) tickvals.push(at);
  const timeAt = (tick) => {
    const at = sequence.findIndex((each) => each >= tick);
    return times[at] && sequence[at] - tick < step / 10 ? `<br>${times[at].slice(0, 16)}` : "";
  };
  return { tickvals, ticktext: tickvals.map((tick) => number(tick, "", 15) + timeAt(tick)) };
}

export const changeOf = ({ cause, model }) =>
  ({ model: `Model ${model}`, rollback: `Back to model ${model}`, limits: "New limits", paused: "Paused", resumed: "Resumed" })[cause];

// Alarm spans, changes of model or limits, and events. An alarm's label has its id as `name`.
function marksOf(series, [left, right], selection, width) {
  const tall = { xref: "x", yref: "paper", y0: 0, y1: 1, layer: "below" };
  const note = { xref: "x", yref: "paper", showarrow: false, xanchor: "left", yanchor: "bottom", font: { size: 11, color: QUIET } };
  const rule = (x, color, dash) => ({ ...tall, type: "line", x0: x, x1: x, line: { color, width: 1.5, dash } });
  const band = (first, last, more) => ({ ...tall, type: "rect", x0: Math.max(first - 0.5, left), x1: Math.min(last + 0.5, right), ...more });
  const changes = series.periods.filter((period) => period.first_sequence > Math.max(left, 1) && period.first_sequence < right);
  const events = series.events.map((event) => ({ ...event, x: (event.sequence ?? series.last_sequence + 1) - 0.5 }));
  const anchored = (x) => ({ x, xanchor: x > right - (LABEL_WIDTH / width) * (right - left) ? "right" : "left" });
  const wrapped = (text) => text.replace(/(.{60,}?) /g, "$1\n").split("\n").map(plain).join("<br>");
  const shapes = [
    ...series.alarms.map((alarm) => {
      const fillcolor = alarm.state === "closed" ? "rgba(154,165,177,0.17)" : "rgba(230,159,0,0.14)";
      return band(alarm.first_sequence, alarm.last_sequence ?? right, { fillcolor, line: { width: 1, color: fillcolor } });
    }),
    ...changes.map((period) => rule(period.first_sequence - 0.5, QUIET, "solid")),
    ...events.map(({ x }) => rule(x, GREEN, "dot")),
  ];
  if (selection) shapes.push(band(selection.first, selection.last, { fillcolor: "rgba(0,114,178,0.13)", line: { color: BLUE, width: 1.5 } }));
  const annotations = [
    ...series.alarms.map((alarm) => ({
      ...note, ...anchored(Math.max(alarm.first_sequence, left)), y: 1, yshift: 20, name: String(alarm.id), captureevents: true, hovertext: wrapped(alarm.sentence),
      font: { size: 11, color: alarm.state === "closed" ? QUIET : "#b04a00" },
      ...(series.alarms.length > MOST_LABELS ? { text: "▲", xanchor: "center" } : { text: `▲ Alarm ${alarm.id}` }),
    })),
    ...changes.map((period) => ({ ...note, ...anchored(period.first_sequence - 0.5), y: 1, yanchor: "top", bgcolor: "#ffffffcc", text: changes.length > MOST_LABELS ? "◆" : changeOf(period), hovertext: changeOf(period) })),
    ...events.map(({ x, kind, note: words }) => ({
      ...note, ...anchored(x), y: 0, bgcolor: "#ffffffcc", font: { size: 11, color: "#006b4e" },
      text: events.length > MOST_LABELS ? "●" : sentenceCase(kind), hovertext: wrapped(words || sentenceCase(kind)),
    })),
  ];
  return { shapes, annotations };
}

// On a narrow chart the unit must still show, so the rest gives way.
function titleOf({ title, statistic: { unit } }, tags, letters) {
  const aboutWith = (words) => [unit, tags.length > 0 && words].filter(Boolean).join(", ");
  const full = aboutWith(adjustedFor(tags));
  const about = title.length + full.length + 3 > letters ? aboutWith("adjusted") : full;
  const room = Math.max(Math.floor(letters) - about.length - 3, 12);
  return `<b>${plain(title.length > room ? `${title.slice(0, room - 1)}…` : title)}</b>${about && ` (${plain(about)})`}`;
}

export const heightOf = (panels, each) => MARGIN.t + MARGIN.b + panels * (each + GAP) - GAP;

// `panels` are { series, statistic, title }. With `alike`, they share one scale.
export function seriesFigure({ series, panels, zone, tag, alike, selection, drag, width, height }) {
  const pad = 0.5 + 0.006 * (series.last_sequence - series.first_sequence);
  const range = [series.first_sequence - pad, series.last_sequence + pad];
  const times = new Map([...new Set([series, ...panels.map((panel) => panel.series)])].map((each) => [each, timesOf(each, zone)]));
  const margin = { ...MARGIN, t: MARGIN.t + (width < NARROW ? 20 : 0) };
  const layout = {
    ...marksOf(series, range, selection, width),
    height, margin, font: { size: 12, color: INK }, hovermode: "closest", dragmode: drag, selectdirection: "h", selections: [],
    showlegend: true, legend: { orientation: "h", x: 0, y: 1, yref: "container", yanchor: "top", itemclick: false, itemdoubleclick: false },
    coloraxis: { colorscale: "Viridis", colorbar: { title: { text: plain(tag?.name ?? ""), side: "right" }, thickness: 10, outlinewidth: 0 } },
    xaxis: { range, ...ticksOf(series, times.get(series), range, width), tickangle: 0, gridcolor: "#eef1f4", zeroline: false, anchor: `y${panels.length > 1 ? panels.length : ""}` },
  };
  const gap = GAP / (height - margin.t - margin.b);
  const pitch = (1 + gap) / panels.length;
  const listed = new Set();
  const data = panels.flatMap((panel, n) => {
    const [suffix, top] = [n ? n + 1 : "", 1 - n * pitch];
    const [low, high] = scaleOf(alike ? panels : [panel]);
    const room = 0.06 * (high - low || 1);
    layout[`yaxis${suffix}`] = { domain: [Math.max(top - pitch + gap, 0), top], range: [low - room, high + room], fixedrange: true, gridcolor: "#eef1f4", zerolinecolor: "#c9d1d9", nticks: 6, exponentformat: "none", automargin: true };
    const tags = panel.statistic.statistic.startsWith("source_") ? panel.series.periods.flatMap((period) => period.adjusted_for) : [];
    const text = titleOf(panel, [...new Set(tags)], (width - MARGIN.l) / LETTER_WIDTH);
    layout.annotations.push({ xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom", showarrow: false, text });
    return tracesOf(panel, [low, high], times.get(panel.series), tag).map((trace) => {
      const showlegend = trace.showlegend !== false && !listed.has(trace.name);
      listed.add(trace.name);
      return { ...trace, showlegend, yaxis: `y${suffix}`, unselected: { marker: { opacity: 0.75 } } };
    });
  });
  return { data, layout };
}

// The scans between two places on the axis.
export function spanBetween(ends, scans) {
  const [first, last] = [Math.max(Math.ceil(Math.min(...ends)), 1), Math.min(Math.floor(Math.max(...ends)), scans)];
  return first <= last ? { first, last } : null;
}
