// The chart that shows an alarm best, around its start. It fills up as parts come.
import { fill, h } from "../../kit/dom.js";
import { capital, known } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { plot } from "../../kit/view.js";
import { card } from "../../kit/widgets.js";
import { axisTitleOf, limitsOf, linkParts, reachOf, residualUnitOf, tagOf } from "../shapes/common.js";
import { adjustedFor } from "../stream/figure.js";

const CONTEXT = [150, 500]; // parts on either side
const MOST_PARTS = 5000;

// A drift shows only over its length; a step shows best from close by, with its end if that is near.
function spanOf({ kind, first_sequence: first, raised_sequence: raised, ended_sequence: ended, parts }) {
  const isShort = ended !== null && ended - first <= CONTEXT[1];
  const last = Math.max(raised, kind === "drift" || isShort ? (ended ?? first + parts) : 0);
  const context = Math.min(Math.max(last - first, CONTEXT[0]), CONTEXT[1]);
  const from = Math.max(first - context, 1);
  return [from, Math.min(last + context, from + MOST_PARTS)];
}

function statisticOf({ kind, source: number, first_sequence: first, ended_sequence: ended }, model, limits, scans) {
  const at = model.sources.findIndex((source) => source.number === number);
  if (at >= 0 && kind !== "residual") {
    const [low, high] = limits.sources[at];
    const { unit } = model.sources[at];
    return { title: axisTitleOf(model.sources[at]), unit, low, high, read: (scan) => (scan.adjusted ?? scan.coordinates)?.[number - 1], adjusted: adjustedFor(limits.adjusted_for) };
  }
  if (kind !== "residual") return { title: "Points with no reading", unit: "share", low: null, high: limits.missing, read: (scan) => scan.missing };
  // A small dent hardly raises the residual of a whole surface.
  const since = scans.filter(({ sequence }) => sequence >= first && sequence <= (ended ?? Infinity));
  const against = (key) => reachOf(since.map((scan) => scan[key]), 0.75) / limits[key];
  if (against("local") > against("residual")) return { title: "Most unusual patch", unit: "", low: null, high: limits.local, read: (scan) => scan.local };
  return { title: "Residual", unit: residualUnitOf(model), low: null, high: limits.residual, read: (scan) => scan.residual, own: "residual_limit" };
}

// With `through`, it reaches that scan, and is a picture with no links.
export function chartOf(view, model, { title: heading = "Around its start", through } = {}) {
  const [about, picture] = [h("span"), plot("The chart around the start of the change", "tall")];
  const name = view.params.stream;
  let limits, diagnosed, events;
  let scans = [];

  // A new diagnosis may come of late tags, so the parts are then read again.
  async function update(alarm) {
    const [from, near] = spanOf(alarm);
    const to = through ? Math.min(Math.max(through, near), from + MOST_PARTS) : near;
    const diagnosis = JSON.stringify([from, alarm.kind, alarm.source, alarm.last_sequence, alarm.ended_sequence, alarm.suspects.map(({ tag, value }) => [tag, value])]);
    const isNew = diagnosis !== diagnosed;
    limits ??= await limitsOf(view, model, ({ id }) => id === alarm.period);
    if (isNew) [scans, events] = [[], await view.api.all(view.route("/events"))];
    const had = scans.length;
    for (let cursor = scans.at(-1)?.sequence ?? from - 1; cursor !== null && cursor < to; ) {
      const page = await view.api.get(view.route("/parts"), { model: model.id, cursor, limit: Math.min(to - cursor, 1000) });
      scans.push(...page.items);
      cursor = page.next && Number(page.next);
    }
    if (isNew || scans.length > had) await draw(alarm);
    diagnosed = diagnosis;
  }

  async function draw(alarm) {
    const { title, unit, low, high, read, own, adjusted } = statisticOf(alarm, model, limits, scans);
    const group = alarm.suspects[0]?.kind === "group" ? alarm.suspects[0] : null;
    // Other limits judge the parts that follow an accepted change.
    const points = scans.filter((scan) => scan.model && !scan.history && !(alarm.accepted && scan.sequence > alarm.ended_sequence)).map((scan) => ({
      sequence: scan.sequence, part_id: scan.part_id, flag: scan.flag, value: known(read(scan)) ? read(scan) : null, limit: scan[own], group: group && tagOf(scan, group.tag),
    }));
    const spans = [{ first: alarm.first_sequence, last: alarm.last_sequence ?? alarm.ended_sequence, label: `alarm ${alarm.id}` }];
    await view.draw(picture, Figures.controlChart({ chart: { points, low, high }, title: through ? title.split(":")[0] : title, unit, group, spans, events }));
    if (through) return fill(about, adjusted && `${capital(adjusted)}.`);
    linkParts(picture, (sequence) => links.part(name, sequence, { model: model.id }));
    fill(about, adjusted && `${capital(adjusted)}. `, "Click a part to open it, see ", h("a", { href: links.stream(name, { first: spanOf(alarm)[0] }) }, "all charts"), ", or ", h("a", { href: links.parts(name, { after: String(alarm.first_sequence - 1) }) }, "list the parts from its start"), ".");
  }

  return { element: card({ title: heading, about }, picture), update };
}
