// What a station further down is told of this part, and the decisions on it alone.
import { path } from "../../kit/api.js";
import { h } from "../../kit/dom.js";
import { button, card } from "../../kit/widgets.js";
import { decide, holderOf, stateOf, trailOf } from "../holds/common.js";

export async function partStateOf({ view, stream, scan: { part_id: id } }) {
  if (/^\.\.?$/.test(id)) return null; // a browser takes these for steps in the path
  const [found, decisions] = await Promise.all([view.api.get(view.route(path`/part-states/${id}`)), view.api.all(view.route("/decisions"), { part_id: id })]);
  const isHeldByHand = found.state === "held" && decisions.find(({ alarm }) => !alarm)?.action === "hold";
  const act = (label, action, alarm, classes = "") =>
    button(label, async () => (await decide(view, stream, { action, alarm, parts: [id] }, `Part ${id}${alarm ? `, under alarm ${alarm}` : ""}.`)) && view.reload(), `small.${classes}`);
  const actions = view.mayChange(stream) && found.state !== "scrapped" && [
    found.state !== "held" && act("Hold", "hold", found.alarms[0]),
    found.alarms.map((alarm) => act(found.alarms.length > 1 || isHeldByHand ? `Release from alarm ${alarm}` : "Release", "release", alarm)),
    isHeldByHand && act("Release", "release"),
    act("Scrap", "scrap", found.alarms[0], "danger"),
  ];
  return card({ title: ["Further down ", stateOf(found)] },
    h("p", h("b", found.may_pass ? "It may go on. " : "It may not go on. "), found.message),
    h(".row", actions, found.alarms.map((alarm) => holderOf(stream, alarm))),
    decisions.length > 0 && trailOf(stream, decisions),
  );
}
