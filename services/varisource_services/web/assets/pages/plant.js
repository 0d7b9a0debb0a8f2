// Every stream at a glance, with what needs attention first.
import { h, refresh } from "../kit/dom.js";
import { count, counted, number, percent, since } from "../kit/format.js";
import { links } from "../kit/links.js";
import { badge, empty, facts, field, heading, notice, toast } from "../kit/widgets.js";
import { progressOf, phaseOf } from "./stream/progress.js";

const MOST_REJECTIONS = 1000; // the service counts no further
const IDLE_SECONDS = 600;
const IDLE_PARTS = 10;
const TOP_SEVERITY = 3;
const CALM = 5; // the first rank that needs nobody

const isIdle = ({ heard_at, rate }) => !heard_at || (Date.now() - new Date(heard_at)) / 1000 > Math.max(IDLE_SECONDS, rate ? (IDLE_PARTS * 3600) / rate : 0);

// Its place on the page, its badge and that badge's tone.
function standing(stream) {
  const phase = !stream.active_model && phaseOf(stream);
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

function tile(stream) {
  const [rank, word, tone] = standing(stream);
  const { name, top_alarm: alarm, rejections } = stream;
  const more = stream.open_alarms - 1;
  return h(`section.card.glance.${rank < CALM ? tone : ""}`, { "aria-label": name },
    h("header", h("h2", h("a", { href: links.stream(name) }, name)), h(".row", stream.state === "paused" && word !== "Paused" && badge("Paused"), badge(word, tone))),
    facts([
      ["Parts", count(stream.scans)],
      ["Rate", rateOf(stream)],
      stream.active_model && ["Flagged lately", percent(stream.flagged)],
      stream.active_model && ["Open alarms", count(stream.open_alarms)],
    ]),
    stream.active_model ? stream.trend.length > 0 && trendOf(stream) : progressOf(phaseOf(stream)),
    alarm && h(`.notice.${alarm.state === "open" ? "bad" : "warn"}`, h("div", h("a", { href: links.alarm(name, alarm.id) }, alarm.sentence))),
    more > 0 && h("a", { href: links.streamAlarms(name) }, counted(more, "more open alarm")),
    stream.provisional && h("small", "The model is provisional: its baseline was small or unstable. ", h("a", { href: links.models(name) }, "Review it")),
    h("footer",
      h("small", stream.kind === "surface" ? "Surfaces" : "Profiles", stream.last_scan_at && [" · last part ", since(stream.last_scan_at, stream.time_zone)]),
      rejections > 0 && h("small", h("a", { href: links.rejections({ stream: name }) }, rejections < MOST_REJECTIONS ? `${counted(rejections, "rejection")} waiting` : "1,000 or more rejections waiting")),
    ),
  );
}

const straysOf = (waiting) =>
  waiting > 0 && notice("warn",
    `${waiting < MOST_REJECTIONS ? counted(waiting, "message") : "1,000 or more messages"} came for no stream that exists, and could not be stored. `,
    h("a", { href: links.rejections({ stream: "*" }) }, "See the rejections"),
  );

function overview(view, streams) {
  if (!streams.length && !view.may("engineer")) return empty("No streams yet", "Once an engineer has set up a line, it shows here, live.");
  if (!streams.length) {
    const advice = "Drop in a file of scans from one measuring station. varisource learns how the parts vary, and from then on tells you when that changes, and why.";
    return empty("Watch your first line", advice, h("a.button.primary", { href: links.start() }, "Create a stream"));
  }
  const ranked = streams.map((stream) => [standing(stream)[0], stream]).sort(([a, one], [b, other]) => a - b || one.name.localeCompare(other.name));
  const group = (title, test) => {
    const members = ranked.filter(([rank]) => test(rank));
    return members.length > 0 && h("section.stack.tight", h("h2", title, " ", h("span.quiet", members.length)), h(".tiles", members.map(([, stream]) => tile(stream))));
  };
  const urgent = group("Needs attention", (rank) => rank < CALM);
  return [urgent || notice("good", "No alarm is open, and no stream needs attention."), group(urgent ? "Other streams" : "Streams", (rank) => rank >= CALM)];
}

export default async function (view) {
  const body = h(".stack");
  let asked = 0;
  async function update() {
    const own = ++asked;
    const query = { limit: 100, state: view.query.has("archived") ? ["running", "paused", "archived"] : null };
    const { items, next, stray_rejections } = await view.api.get("plant", query);
    const streams = next ? await view.api.all("plant", query) : items;
    if (own === asked) refresh(body, straysOf(stray_rejections), overview(view, streams));
  }
  function onchange({ target }) {
    view.remember({ archived: target.checked ? 1 : null });
    return update().catch((error) => toast(error.message, "bad"));
  }
  await update();
  const archived = field("Show archived streams", h("input", { type: "checkbox", checked: view.query.has("archived"), onchange }));
  view.show(heading("Plant", { about: "Every stream, live.", actions: archived }), body);
  view.every(3, update);
}
