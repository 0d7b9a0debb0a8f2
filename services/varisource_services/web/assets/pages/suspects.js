// An alarm's parts, to hold, release or scrap: all, those that pass a filter, or those that are ticked.
import { urlOf } from "../kit/api.js";
import { h } from "../kit/dom.js";
import { filterForm } from "../kit/filters.js";
import { count, counted, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { button, card, field, heading, select, table } from "../kit/widgets.js";
import { containmentCard } from "./alarm/containment.js";
import { decide, holderOf, pagesOf, stateOf, STATES, trailOf } from "./holds/common.js";
import { chips } from "./shapes/common.js";
import { verdictOf, VERDICTS } from "./verdicts/common.js";

const PAGE_ITEMS = 100;
const ACTIONS = { hold: "Hold", release: "Release", scrap: "Scrap" };

export default async function (view) {
  const alarm = Number(view.params.alarm);
  const route = view.route(`/alarms/${alarm}`);
  const only = Object.fromEntries(["state", "verdict", "suspect", "tag"].map((name) => [name, view.query.get(name)]).filter(([, value]) => value));
  const stream = await view.api.get(view.route());
  const found = await view.api.get(`${route}/containment`);
  const [page, decisions] = await Promise.all([
    view.api.get(`${route}/parts`, { ...only, limit: PAGE_ITEMS, cursor: view.query.get("cursor") }),
    view.api.all(view.route("/decisions"), { alarm }),
  ]);
  const mayChange = view.mayChange(stream);
  const linkTo = (changes) => links.suspects(stream.name, alarm, { ...only, ...changes });
  const boxes = page.items.map(({ part_id: id }) => h("input", { type: "checkbox", "aria-label": `Choose ${id}`, value: id }));

  // Parts that came after the page was drawn are not among those that the person saw.
  const act = (action) => async () => {
    const parts = boxes.filter(({ checked }) => checked).map(({ value }) => value);
    if (!parts.length && !filters.isApplied()) throw new Error("The list doesn't follow the filter yet. Press Find first.");
    const chosen = Object.entries(only).map(([name, value]) => `${name} ${value}`).join(", ");
    const some = page.next || view.query.has("cursor") ? "Every part, on all pages," : `The ${counted(page.items.length, "part")}`;
    const what = parts.length ? `${counted(parts.length, "ticked part")}.` : `${some} of this list${chosen && ` with ${chosen}`}, up to scan ${count(stream.scans)}.`;
    const which = parts.length ? { parts } : { only: { ...only, last_sequence: stream.scans } };
    if (await decide(view, stream, { action, alarm, ...which }, what)) view.reload();
  };
  const menu = (name, options) => select({ name, value: only[name] ?? "" }, [["", "any"], ...Object.entries(options).map(([value, [label]]) => [value, label])]);
  const filters = filterForm({ pageOf: linkTo, fileOf: (asked) => urlOf(`${route}/parts.csv`, asked) },
    field("State", menu("state", STATES)), field("Verdict", menu("verdict", VERDICTS)), field("Suspect now", menu("suspect", { true: ["yes"], false: ["no"] })),
    field("Tag", h("input", { name: "tag", value: only.tag, placeholder: "cavity:3", pattern: ".+:.*", title: "A name and a value, such as cavity:3" })),
  );
  const rows = page.items.map((part, at) => [
    h("label.unbroken", mayChange && [boxes[at], " "], h("a", { href: links.part(stream.name, part.sequence) }, part.part_id)),
    [stateOf(part), part.held_under.filter((each) => each !== alarm).map((each) => h("small.below", "Also held: ", holderOf(stream, each)))],
    verdictOf(part), count(part.sequence), when(part.measured_at, stream.time_zone), chips(part.tags),
  ]);
  view.show(
    heading(["Parts of ", h("a", { href: links.alarm(stream.name, alarm) }, `alarm ${alarm}`)], { actions: filters.download }),
    containmentCard(view, stream, found, { onchange: () => view.reload(), listed: true }),
    card({},
      filters.element,
      mayChange && rows.length > 0 && h(".row", Object.entries(ACTIONS).map(([action, label]) => button(`${label}…`, act(action), action === "scrap" ? "danger" : "")), h("small", "The ticked parts, or else all that pass the filter.")),
      rows.length ? table(["Part", "State", "Verdict", "Scan", `Measured (${stream.time_zone})`, "Tags"], rows) : h("p.quiet", "No part matches."),
      pagesOf(view, page, linkTo),
    ),
    decisions.length > 0 && card({ title: "Decisions" }, trailOf(stream, decisions, { withAlarm: false })),
  );
}
