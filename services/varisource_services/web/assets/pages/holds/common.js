// What the pages that hold, release and scrap parts share.
import { h } from "../../kit/dom.js";
import { askToChange } from "../../kit/edits.js";
import { capital, count, counted, when } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, field, notice, table, toast } from "../../kit/widgets.js";

export const STATES = { suspect: ["undecided", "warn"], held: ["held", "bad"], released: ["released", "good"], scrapped: ["scrapped", ""] };
const DONE = { hold: "held", release: "released", scrap: "scrapped" };

export const stateOf = ({ state }) => badge(...(STATES[state] ?? ["clear", "good"]));
export const holderOf = (stream, alarm) => (alarm ? h("a.unbroken", { href: links.suspects(stream.name, alarm) }, `alarm ${alarm}`) : "by hand");

// Asks for a reason, and gives true if the page is out of date. `request` may be a function of the form's values.
export function decide(view, stream, request, what, ...fields) {
  const { action } = request.call ? request({}) : request;
  async function submit({ reason, ...values }, base) {
    const { parts } = await view.api.post(view.route("/decisions"), { ...(request.call ? request(values) : request), reason }, base);
    toast(`${capital(DONE[action])} ${counted(parts, "part")}.`);
  }
  const present = () => "Sending it again applies it to the parts as they are now.";
  return askToChange(view, stream, { title: `${capital(action)} parts`, label: capital(action), danger: action === "scrap", submit, present },
    h("p", what), action === "scrap" && notice("bad", "Scrapping can't be undone."), fields,
    field("Reason", h("textarea", { name: "reason", required: true, rows: 2, maxlength: 2000, autofocus: !fields.length }), "It is kept with your name and the time."),
  );
}

export const trailOf = (stream, decisions, { withAlarm = true } = {}) =>
  table([`When (${stream.time_zone})`, "Decision", "Who and why"], decisions.map((each) => [
    h("small.below", when(each.decided_at, stream.time_zone)),
    [`${capital(DONE[each.action])} ${count(each.parts)}`, withAlarm && h("small.below", holderOf(stream, each.alarm))],
    h("span.note", `${each.decided_by}: ${each.reason}`),
  ]));

export const pagesOf = (view, { next }, linkTo) =>
  (next || view.query.has("cursor")) && h("nav.row", { "aria-label": "Pages" },
    view.query.has("cursor") && h("a.button", { href: linkTo({}) }, "First"),
    next && h("a.button", { href: linkTo({ cursor: next }) }, "Next →"),
  );
