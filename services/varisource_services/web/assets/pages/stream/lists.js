// What the chart marks, as text: for the keyboard, and for those who can't see it.
import { h } from "../../kit/dom.js";
import { count, counted, sentenceCase, when } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, button, card, table } from "../../kit/widgets.js";
import { KINDS, TONES } from "../alarm/labels.js";
import { changeOf } from "./figure.js";

const MOST_ROWS = 8;

export function flaggedParts(stream, { points, flagged, scans, bucket }, query) {
  const filters = { tag: query.getAll("tag"), since: query.get("since"), until: query.get("until") };
  const latest = [...points.sequence.keys()].filter((at) => points.flag[at]).slice(-MOST_ROWS).reverse();
  const rows = latest.map((at) => [count(points.sequence[at]), h("a", { href: links.part(stream.name, points.sequence[at]) }, points.part_id[at]), when(points.measured_at[at], stream.time_zone)]);
  return card(
    { title: "Flagged parts", about: `${count(flagged)} of ${counted(scans, "part")} in this range${bucket > 1 && flagged ? ". These are the latest that the chart shows." : ""}`, actions: h("a", { href: links.parts(stream.name, { ...filters, flag: true }) }, "All flagged parts") },
    rows.length > 0 && h(".log", table(["Scan", "Part", "Measured"], rows)),
  );
}

// The alarms in `told` have their sentences above the charts. `remove` is given where events may be removed.
export function timeline(stream, series, told, remove) {
  const wordsOf = ({ id, sentence }) => {
    const above = told.find((alarm) => alarm.id === id);
    return above ? `Alarm ${id}: ${KINDS[above.kind]}` : sentence;
  };
  const entries = [
    ...series.alarms.map((alarm) => [alarm.first_sequence, badge(`Alarm, ${alarm.accepted ? "accepted" : alarm.state}`, TONES[alarm.state]), h("a", { href: links.alarm(stream.name, alarm.id) }, wordsOf(alarm))]),
    ...series.periods.filter(({ first_sequence: first }) => first > 1 && first >= series.first_sequence).map((period) => [period.first_sequence, badge("Change"), changeOf(period)]),
    ...series.events.map((event) => [
      event.sequence ?? Infinity,
      badge(sentenceCase(event.kind), "info"),
      [event.note, " ", h("small", event.logged_by, ", ", when(event.at, stream.time_zone)), " ", remove && button("Remove", () => remove(event), "small")],
    ]),
  ].sort(([a], [b]) => b - a);
  const about = !entries.length ? "None in this range" : entries.length > MOST_ROWS ? `The latest ${MOST_ROWS} of ${count(entries.length)} in this range` : "In this range";
  const rows = entries.slice(0, MOST_ROWS).map(([sequence, ...rest]) => [sequence < Infinity ? count(sequence) : "next", ...rest]);
  return card(
    { title: "Alarms, events and changes", about, actions: h("a", { href: links.streamAlarms(stream.name) }, "All alarms") },
    rows.length > 0 && h(".log", table(["Scan", "Kind", "What"], rows)),
  );
}
