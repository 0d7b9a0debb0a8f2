// An alarm's suspects, its precedents and its history.
import { h } from "../../kit/dom.js";
import { capital, count, percent, sentenceCase, when } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, card } from "../../kit/widgets.js";
import { stateOf } from "./labels.js";

const WAYS = { group: "mostly these parts", onset: "began with it", tracks: "moves with it", event: "logged event" };

export function suspectsOf({ stream, suspects, diagnosis }) {
  const nameOf = ({ kind, tag, value }) => {
    if (kind === "event") return sentenceCase(String(value));
    return kind === "tracks" ? tag : h("a", { href: links.parts(stream, { tag: `${tag}:${value}` }) }, `${tag} ${value}`);
  };
  const itemOf = (suspect) => h("li",
    h(".row", h("b", nameOf(suspect)), badge(WAYS[suspect.kind], "info"), h("small", suspect.p_value < 0.001 ? "p < 0.001" : `p = ${suspect.p_value.toFixed(3)}`)),
    h("p", `${suspect.evidence.startsWith(suspect.tag) ? suspect.evidence : capital(suspect.evidence)}.`),
  );
  const yet = diagnosis === "final" ? "" : " so far";
  return suspects.length
    ? card({ title: "Suspects", about: "The likeliest first. p allows for every tag and event that was tried." }, h("ol.suspects", suspects.map(itemOf)))
    : card({ title: "Suspects" }, h("p.quiet", `No tag or event goes with this change by more than chance${yet}. If something was done on the line, `, h("a", { href: links.stream(stream) }, "log it as an event"), " and it is tried too."));
}

export function alikeOf({ alike }, stream) {
  const itemOf = (other) => h("li",
    h(".what",
      h(".row", stateOf(other), h("a", { href: links.alarm(stream.name, other.id) }, h("b", `Alarm ${other.id}`)), h("small", `${percent(other.likeness)} alike · `, when(other.raised_at, stream.time_zone))),
      h("p.quiet", other.sentence),
      other.cause && [h("p.note", h("b", "Cause: "), other.cause), h("p.note", h("b", "Action: "), other.action)],
    ),
  );
  return card({ title: "Earlier alarms like it" }, alike.length ? h("ul.alarms", alike.map(itemOf)) : h("p.quiet", "None on this stream looked like this one."));
}

export function historyOf(alarm, stream) {
  const silent = alarm.kind === "silence";
  const at = (sequence) => !silent && sequence > 0 && [" at ", h("a", { href: links.part(stream.name, sequence) }, `scan ${count(sequence)}`)];
  const steps = [
    [alarm.first_measured_at, silent ? "The last part was measured" : "The change began", at(alarm.first_sequence)],
    [alarm.raised_at, "The alarm was raised", at(alarm.raised_sequence)],
    [alarm.acknowledged_at, `Acknowledged by ${alarm.acknowledged_by}`],
    [alarm.ended_at, silent ? "Scans resumed" : alarm.accepted ? "Ended" : "Back to normal", at(alarm.ended_sequence)],
    [alarm.closed_at, `${alarm.accepted ? "Accepted as normal" : "Closed"} by ${alarm.closed_by}`],
  ].filter(([time]) => time).sort(([a], [b]) => new Date(a) - new Date(b));
  if (!silent && !alarm.first_measured_at) steps.unshift([null, "The change began", at(alarm.first_sequence)]);
  return card({ title: "History", about: `Times in ${stream.time_zone}.` }, h("ol.history", steps.map(([time, ...text]) => h("li", h("p", text), time && h("small", when(time, stream.time_zone))))));
}
