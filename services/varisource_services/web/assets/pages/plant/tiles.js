// A stream at a glance, and a station with its part numbers.
import { h } from "../../kit/dom.js";
import { count, counted, number, percent, since } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, facts, table } from "../../kit/widgets.js";
import { progressOf, phaseOf } from "../stream/progress.js";

export const MOST_REJECTIONS = 1000; // the service counts no further
const IDLE_SECONDS = 600;
const IDLE_PARTS = 10;
const LISTED_PART_NUMBERS = 6;
const TOP_SEVERITY = 3;
export const CALM = 5; // the first rank that needs nobody

const isIdle = ({ heard_at, rate }) => !heard_at || (Date.now() - new Date(heard_at)) / 1000 > Math.max(IDLE_SECONDS, rate ? (IDLE_PARTS * 3600) / rate : 0);

// A station's own stream has none, unless it was a stream before, or has a part number of its own.
export const hasParts = (stream) => !stream.part_number_tag || stream.scans > 0 || stream.part_number !== null;

// Its place on the page, its badge and that badge's tone.
function standing(stream) {
  const phase = !stream.active_model && hasParts(stream) && phaseOf(stream);
  if (stream.state === "archived") return [9, "Archived", ""];
  if (stream.top_alarm?.state === "open" && stream.top_alarm.kind !== "silence") return [0, "Alarm", "bad"];
  if (phase.tone === "bad") return [1, phase.title, "bad"];
  if (stream.silent && stream.state === "running") return [2, "Silent", "bad"];
  if (stream.top_alarm) return [3, stream.top_alarm.state === "open" ? "Alarm" : "Acknowledged", "warn"];
  if (stream.state === "paused") return [8, "Paused", ""];
  if (stream.provisional) return [4, "Provisional", "warn"];
  if (phase) return [phase.tone === "warn" ? 4 : 7, phase.title, phase.tone];
  return isIdle(stream) ? [6, "Idle", ""] : [CALM, "Running", "good"];
}

export const byUrgency = (one, other) => standing(one)[0] - standing(other)[0] || one.name.localeCompare(other.name);
export const worstOf = (streams) => standing([...streams].sort(byUrgency)[0]);

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function trendOf({ trend, recent_scans }) {
  const [bottom, top] = [Math.min(...trend, 0.4), Math.min(Math.max(...trend, 1.1), TOP_SEVERITY)];
  const height = (severity) => (52 - (48 * (Math.min(severity, top) - bottom)) / (top - bottom)).toFixed(1);
  const points = trend.map((severity, at) => `${(2 + (296 * at) / Math.max(trend.length - 1, 1)).toFixed(1)},${height(severity)}`);
  const beyond = points.filter((_, at) => trend[at] > 1);
  return h("figure.trend",
    svg("svg", { viewBox: "0 0 300 56", preserveAspectRatio: "none", role: "img", "aria-label": `${beyond.length} of ${trend.length} runs of parts pass the limit` },
      svg("line", { x1: 0, x2: 300, y1: height(1), y2: height(1) }),
      svg("polyline", { points: points.join(" ") }),
      svg("path", { d: beyond.map((point) => `M${point}h0.01`).join("") }),
    ),
    h("figcaption", h("small", `How unusual the last ${counted(recent_scans, "part")} were. Dashed: the limit.`)),
  );
}

const rateOf = (stream) =>
  !stream.rate ? "–" : isIdle(stream) ? "idle" : stream.rate >= 600 ? `${number(stream.rate / 60)} / min` : `${number(stream.rate)} / h`;

export const alarmNotice = ({ name, top_alarm: alarm }, lead) =>
  alarm && h(`.notice.${alarm.state === "open" ? "bad" : "warn"}`, h("div", lead && h("strong", `${lead}: `), h("a", { href: links.alarm(name, alarm.id) }, alarm.sentence)));

export const waitingRejections = ({ name, rejections }) =>
  rejections > 0 && h("a", { href: links.rejections({ stream: name }) }, rejections < MOST_REJECTIONS ? `${counted(rejections, "rejection")} waiting` : "1,000 or more rejections waiting");

function frame(stream, [rank, word, tone], title, href, lastPart, ...content) {
  return h(`section.card.glance.${rank < CALM ? tone : ""}`, { "aria-label": stream.name },
    h("header", h("h2", h("a", { href }, title)), h(".row", stream.state === "paused" && word !== "Paused" && badge("Paused"), stream.silent && word === "Alarm" && badge("Silent", "bad"), badge(word, tone))),
    content,
    h("footer",
      h("small", stream.kind === "surface" ? "Surfaces" : "Profiles", lastPart && [" · last part ", since(lastPart, stream.time_zone)]),
      stream.rejections > 0 && h("small", waitingRejections(stream)),
    ),
  );
}

export function tile(stream, title = stream.name) {
  const { name } = stream;
  const more = stream.open_alarms - 1;
  return frame(stream, standing(stream), title, links.stream(name), stream.last_scan_at,
    facts([
      ["Parts", count(stream.scans)],
      ["Rate", rateOf(stream)],
      stream.active_model && ["Flagged lately", percent(stream.flagged)],
      stream.active_model && ["Open alarms", count(stream.open_alarms)],
    ]),
    stream.active_model ? stream.trend.length > 0 && trendOf(stream) : progressOf(phaseOf(stream)),
    alarmNotice(stream),
    more > 0 && h("a", { href: links.streamAlarms(name) }, counted(more, "more open alarm")),
    stream.provisional && h("small", "The model is provisional: its baseline was small or unstable. ", h("a", { href: links.models(name) }, "Review it")),
  );
}

export const partNumberOf = (stream) => stream.part_number ?? "Its own scans";

// `members` are the station's own stream, and those of its part numbers.
export function stationTile(station, members) {
  const made = members.filter(hasParts).sort(byUrgency);
  const row = (stream) => [
    h("a.breaks", { href: links.stream(stream.name) }, partNumberOf(stream)),
    count(stream.scans),
    stream.active_model ? percent(stream.flagged) : "–",
    badge(...standing(stream).slice(1)),
  ];
  const lastPart = members.map((stream) => stream.last_scan_at).filter(Boolean).sort().at(-1);
  const more = made.length - LISTED_PART_NUMBERS;
  return frame(station, worstOf(members), station.name, links.partNumbers(station.name), lastPart,
    made.length > 0 ? table(["Part number", "Parts", "Flagged", "State"], made.slice(0, LISTED_PART_NUMBERS).map(row)) : h("p", `No part number yet. Each value of the tag ${station.part_number_tag} starts its own baseline.`),
    more > 0 && h("a", { href: links.partNumbers(station.name) }, counted(more, "more part number")),
    members.map((stream) => alarmNotice(stream, stream !== station && stream.part_number)),
  );
}
