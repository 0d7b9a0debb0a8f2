// One change in the process: what moved, since when, the likely cause, and what was done about it.
import { coalesced } from "../kit/coalesced.js";
import { h, refresh, renew } from "../kit/dom.js";
import { askToChange, change } from "../kit/edits.js";
import { count, counted, number, percent, sigmas } from "../kit/format.js";
import { links } from "../kit/links.js";
import { button, card, facts, field, heading, notice } from "../kit/widgets.js";
import { chartOf } from "./alarm/chart.js";
import { containmentCard, untilRepair } from "./alarm/containment.js";
import { alikeOf, historyOf, suspectsOf } from "./alarm/evidence.js";
import { courseOf, KINDS, stateOf } from "./alarm/labels.js";
import { shapesOf } from "./alarm/shapes.js";

const PROGRESS = {
  pending: "A newer diagnosis is being worked out.",
  sharpening: "The diagnosis sharpens as more parts come.",
  failed: "The diagnosis could not be brought up to date, so this is what was known before.",
};

export default async function (view) {
  const route = view.route(`/alarms/${view.params.alarm}`);
  const stream = await view.api.get(view.route());
  let alarm = await view.api.get(route);
  const model = alarm.model && alarm.kind !== "silence" && (await view.api.get(view.route(`/models/${alarm.model}`)));
  const drawings = model ? [shapesOf(view, model), chartOf(view, model)] : [];
  let contained;
  // The counts and the revision go together, so that a decision rests on what is shown.
  const readContainment = async () => (contained = model && { now: await view.api.get(view.route()), found: await view.api.get(`${route}/containment`) });
  await readContainment();
  const parts = h("div", { hidden: !contained });
  const [top, below] = [h(".stack"), h(".columns.wide")];

  const show = coalesced(async () => {
    const actions = view.mayChange(stream) && [
      alarm.state === "open" && button("Acknowledge", acknowledge),
      alarm.state !== "closed" && button("Close the alarm", close, "primary"),
    ];
    refresh(top, heading([`Alarm ${alarm.id}: ${KINDS[alarm.kind]} `, stateOf(alarm), " ", courseOf(alarm)], { actions }), summaryOf(alarm, stream));
    if (contained) renew(parts, containmentCard(view, contained.now, contained.found, { onchange: update }));
    refresh(below, h(".stack", alarm.kind !== "silence" && suspectsOf(alarm), alikeOf(alarm, stream)), historyOf(alarm, stream));
    for (const drawing of drawings) await drawing.update(untilRepair(alarm, contained.found));
  });

  const update = coalesced(async () => {
    alarm = await view.api.get(route);
    await readContainment();
    await show();
  });

  async function acknowledge() {
    await change(stream, (base) => view.api.post(`${route}/acknowledge`, undefined, base));
    await update();
  }

  async function close() {
    const note = (name, more) => h("textarea", { name, required: true, rows: 2, maxlength: 2000, ...more });
    const submit = (closing, base) => view.api.post(`${route}/close`, closing, base);
    async function present() {
      const now = await view.api.get(route);
      return [h("p", `The alarm is now ${now.state}.`), now.cause && causeAndAction(now)];
    }
    const done = await askToChange(view, stream, { title: `Close alarm ${alarm.id}`, label: "Close it", submit, present },
      !alarm.ended_at && alarm.kind !== "silence" && notice("warn", "The process is not yet back to normal. If it stays off, a new alarm is raised."),
      contained?.found.states.suspect > 0 && !contained.found.standing && notice("warn", `${counted(contained.found.states.suspect, "suspect part")} ${contained.found.states.suspect === 1 ? "is" : "are"} not held. Closing the alarm lets them go on.`),
      field("Cause", note("cause", { autofocus: true }), "What was wrong."),
      field("Action", note("action"), "What was done. Both are shown with the next alarm like this one."),
    );
    if (done) await update();
  }

  view.show(top, model && h(".pair", drawings.map(({ element }) => element)), parts, below);
  await show();
  view.every(4, update);
}

const causeAndAction = ({ cause, action }) => [h("p.note", h("b", "Cause: "), cause), h("p.note", h("b", "Action: "), action)];

function summaryOf(alarm, stream) {
  const { moves: [move, ...others], start_range: [earliest, latest], residual_ratio: ratio } = alarm;
  const silent = alarm.kind === "silence";
  const part = alarm.first_sequence > 0 && h("a", { href: links.part(stream.name, alarm.first_sequence) }, alarm.first_part_id);
  return card({},
    h("p.sentence", alarm.sentence),
    others.map((other) => h("p", `Source ${other.source} moved with it: ${other.words} (${sigmas(other.sigmas)}).`)),
    alarm.advice && alarm.state !== "closed" && notice("info", h("b", "Next: "), alarm.advice),
    alarm.repeats && notice("warn", "This is the same change as ", h("a", { href: links.alarm(stream.name, alarm.repeats) }, `alarm ${alarm.repeats}`), "."),
    alarm.cause && notice("good", causeAndAction(alarm)),
    facts([
      part && [silent ? "Last part before it" : "First part", part],
      silent && stream.expected_pace && ["Expected pace", `a part every ${number(stream.expected_pace, "s")}`],
      !silent && earliest < latest && ["Began within scans", `${count(earliest)} to ${count(latest)}`],
      move && [`Source ${move.source}`, h("a", { href: links.sources(stream.name, sliderAt(alarm, stream)), title: "Open this source" }, alarm.kind === "scatter" ? `×${number(move.scatter, "", 2)} scatter` : sigmas(move.sigmas))],
      alarm.kind === "residual" && ratio && ["Residual", `×${number(ratio, "", 2)}`],
      alarm.share !== null && ["Of the parts since", percent(alarm.share)],
      !silent && alarm.parts > 0 && ["Rests on", counted(alarm.parts, "part")],
    ]),
    !silent && PROGRESS[alarm.diagnosis] && h("small", PROGRESS[alarm.diagnosis]),
  );
}

const sliderAt = ({ model, moves }, stream) => ({
  model: model === stream.active_model ? null : model,
  source: moves[0].source,
  ...Object.fromEntries(moves.map((move) => [`s${move.source}`, move.sigmas.toFixed(2)])),
});
