// An alarm's suspect parts in brief, and the decisions on all of them.
import { h } from "../../kit/dom.js";
import { count, counted } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, button, card, facts, notice } from "../../kit/widgets.js";
import { decide, STATES } from "../holds/common.js";

// For its chart, which would otherwise shade an alarm that a person has closed for ever.
export const untilRepair = (alarm, found) => ({ ...alarm, last_sequence: alarm.last_sequence ?? found.last_sequence });

export function containmentCard(view, stream, found, { onchange, listed = false }) {
  const { alarm, states, verdicts, last_good: good, standing, recovery } = found;
  const waiting = states.suspect + states.held;
  const act = (label, action, what, which, classes) => button(label, async () => (await decide(view, stream, { action, alarm, ...which }, what)) && onchange(), classes);
  const isOver = found.last_sequence !== null && found.last_sequence <= stream.scans;
  const actions = [
    view.mayChange(stream) && [
      (!standing && !states.released) && waiting > 0 && act("Hold all", "hold", `All ${counted(waiting, "part")} on this list${isOver ? "" : ", and further suspects as they come"}.`, {}, "primary"),
      (standing || states.released > 0) && states.suspect > 0 && act(`Hold ${count(states.suspect)} more`, "hold", `${counted(states.suspect, "suspect part")} that nobody has decided on.`, { only: { state: "suspect" } }, "primary"),
      (waiting > 0 || (standing && !isOver)) && act("Release all", "release", `${counted(waiting, "part")}, and any that have joined the list since. No further part is held. A part that failed still may not pass.`, {}),
    ],
    !listed && h("a.button", { href: links.suspects(stream.name, alarm) }, "List the parts"),
    h("a.button", { href: links.report(stream.name, alarm) }, "Report"),
  ];
  return card({ title: "Containment", actions },
    h("p", found.sentence),
    facts([
      ...Object.entries(STATES).map(([state, shown]) => [badge(...shown), h("a", { href: links.suspects(stream.name, alarm, { state }) }, count(states[state]))]),
      ["Failed", h("a", { href: links.suspects(stream.name, alarm, { verdict: "fail" }) }, count(verdicts.fail))],
      good && ["Last good part", h("a", { href: links.part(stream.name, good.sequence) }, good.part_id)],
    ]),
    standing && !isOver && h("small", "Further suspects are held as they come."),
    found.held_not_suspect > 0 && notice("info", `${counted(found.held_not_suspect, "held part")} ${found.held_not_suspect === 1 ? "lies" : "lie"} outside what the diagnosis now points to. `, h("a", { href: links.suspects(stream.name, alarm, { state: "held", suspect: false }) }, "List them"), " to release them."),
    recovery.kind !== "going_on" && notice(recovery.kind === "back" ? "good" : "warn", recovery.sentence),
  );
}
