// Every part of a stream that is held now, and who decided what.
import { h } from "../kit/dom.js";
import { count, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { button, card, field, heading, table } from "../kit/widgets.js";
import { decide, holderOf, pagesOf, trailOf } from "./holds/common.js";
import { verdictOf } from "./verdicts/common.js";

const MOST_DECISIONS = 50;

export default async function (view) {
  const stream = await view.api.get(view.route());
  const [page, decisions] = await Promise.all([
    view.api.get(view.route("/held-parts"), { cursor: view.query.get("cursor") }),
    view.api.get(view.route("/decisions"), { limit: MOST_DECISIONS }),
  ]);
  const byHand = (action, what) => button(`${action[0].toUpperCase()}${action.slice(1)}…`, async () => {
    const request = ({ ids = "" }) => ({ action, parts: ids.split("\n").map((id) => id.trim()).filter(Boolean) });
    const ids = field("Part ids", h("textarea", { name: "ids", required: true, rows: 4, autofocus: true }), "One to a line.");
    if (await decide(view, stream, request, what, ids)) view.reload();
  }, action === "scrap" ? "danger" : "");
  const actions = view.mayChange(stream) && [byHand("hold", "These are held by hand, apart from any alarm."), byHand("release", "Parts that were held by hand. Release an alarm's parts on its own list."), byHand("scrap", "Any parts, held or not.")];
  const rows = page.items.map((part) => [
    h("a", { href: links.part(stream.name, part.sequence) }, part.part_id), part.held_under.map((each) => h("div", holderOf(stream, each))), verdictOf(part), count(part.sequence), when(part.measured_at, stream.time_zone),
  ]);
  view.show(
    heading("Holds", { about: "A station further down that asks about one of these parts is told to stop it.", actions }),
    h(".columns",
      card({ title: "Held now" },
        rows.length ? table(["Part", "Held", "Verdict", "Scan", "Measured"], rows) : h("p.quiet", "No part is held. An alarm's page lists its suspects, and holds them."),
        pagesOf(view, page, (query) => links.holds(stream.name, query)),
      ),
      decisions.items.length > 0 && card({ title: decisions.next ? `The latest ${MOST_DECISIONS} decisions` : "Decisions" }, trailOf(stream, decisions.items)),
    ),
  );
}
