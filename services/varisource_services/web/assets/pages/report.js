// One alarm's story on one printed page, for a customer. It says only what is on record.
import { h } from "../kit/dom.js";
import { capital, clock, count, counted } from "../kit/format.js";
import { links } from "../kit/links.js";
import { badge, button, card, facts, heading } from "../kit/widgets.js";
import { chartOf } from "./alarm/chart.js";
import { untilRepair } from "./alarm/containment.js";
import { KINDS } from "./alarm/labels.js";
import { shapesOf } from "./alarm/shapes.js";
import { STATES, trailOf } from "./holds/common.js";

const MOST_DECISIONS = 6;

export default async function (view) {
  const route = view.route(`/alarms/${view.params.alarm}`);
  const [stream, found] = await Promise.all([view.api.get(view.route()), view.api.get(`${route}/containment`)]);
  const [alarm, decisions] = await Promise.all([view.api.get(route), view.api.all(view.route("/decisions"), { alarm: found.alarm, order: "oldest" })]);
  const model = await view.api.get(view.route(`/models/${alarm.model}`));
  const { states, verdicts, recovery, last_good: good } = found;
  const time = (at) => clock(at, stream.time_zone);
  const drawings = [shapesOf(view, model, { brief: true }), chartOf(view, model, { title: "Before, during and after", through: recovery.last_sequence ?? stream.scans })];
  const isFinal = alarm.state === "closed" && ["back", "accepted"].includes(recovery.kind) && !states.suspect && !states.held;
  const [subject, more] = [stream.part_number ? `${stream.station}, part number ${stream.part_number}` : stream.name, decisions.length - MOST_DECISIONS];
  const checked = verdicts.pass + verdicts.fail
    ? `At their last scan, ${count(verdicts.pass)} passed, ${count(verdicts.fail)} failed and ${count(verdicts.none)} had no verdict.`
    : "None of them has a verdict.";
  const notYet = h("span.quiet", "Not yet recorded.");

  view.show(h("article.stack.report",
    heading([`Containment report: ${subject} `, isFinal ? badge("final", "good") : badge("interim", "warn")], {
      about: `Alarm ${alarm.id}: ${KINDS[alarm.kind].toLowerCase()}. As of ${time(new Date())}. Times are in ${stream.time_zone}.`,
      actions: [h("a.button", { href: links.alarm(stream.name, alarm.id) }, "Back to the alarm"), button("Print", () => print(), "primary")],
    }),
    card({ title: "What moved" },
      h("p", alarm.sentence),
      h("small", `Detected ${time(alarm.raised_at)}, at scan ${count(alarm.raised_sequence)}.`, alarm.closed_at && ` Closed ${time(alarm.closed_at)} by ${alarm.closed_by}.`),
    ),
    h(".pair", drawings.map(({ element }) => element)),
    card({ title: "The parts" },
      h("p", found.sentence, good && ` The last good part before them was ${good.part_id}${good.measured_at ? `, measured ${time(good.measured_at)}` : ""}.`),
      facts([["On the list", count(verdicts.pass + verdicts.fail + verdicts.none)], ...Object.entries(STATES).map(([state, [label]]) => [capital(label), count(states[state])])]),
      h("p", checked),
      decisions.length > 0 && trailOf(stream, decisions.slice(-MOST_DECISIONS), { withAlarm: false }),
      more > 0 && h("small", `And ${counted(more, "earlier decision")}.`),
    ),
    card({ title: "Cause and action" }, h("p.note", h("b", "Cause: "), alarm.cause ?? notYet), h("p.note", h("b", "Action: "), alarm.action ?? notYet.cloneNode(true))),
    card({ title: "Is the process back?" }, h("p", recovery.sentence)),
  ));
  for (const drawing of drawings) await drawing.update(untilRepair(alarm, found));
}
