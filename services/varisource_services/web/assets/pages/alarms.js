// The alarms of one stream or of all, with those that nobody has taken up first.
import { h, refresh } from "../kit/dom.js";
import { counted, since } from "../kit/format.js";
import { links } from "../kit/links.js";
import { button, card, empty, field, heading, select } from "../kit/widgets.js";
import { courseOf, KINDS, stateOf } from "./alarm/labels.js";

const STATES = { open: "Open", acknowledged: "Being looked into", closed: "Closed" };
const PAGE_ITEMS = 25;

export default async function (view) {
  const name = view.params.stream;
  const own = name && (await view.api.get(view.route()));
  const station = own && own.station === name && own.state !== "archived" ? name : null;
  const route = own && !station ? view.route("/alarms") : "alarms";
  const streams = own && !station ? [own] : await view.api.all("streams", { station });
  const zones = new Map(streams.map((stream) => [stream.name, stream.time_zone]));
  const sources = name ? (await view.api.get(view.route("/sources"))).items : [];
  const wanted = Object.fromEntries(Object.keys(STATES).map((state) => [state, PAGE_ITEMS]));
  const list = h(".stack");
  let turn = 0;

  function menu(key, labels) {
    const onchange = ({ target }) => {
      view.remember({ [key]: target.value });
      update().catch(() => view.reload());
    };
    return select({ value: Object.hasOwn(labels, view.query.get(key)) ? view.query.get(key) : "", onchange }, [["", "any"], ...Object.entries(labels)]);
  }
  const menus = {
    state: menu("state", STATES),
    kind: menu("kind", KINDS),
    source: menu("source", Object.fromEntries(sources.map((source) => [source.number, `${source.number}: ${source.name}`]))),
  };

  async function latest(state) {
    const items = [];
    let cursor;
    do {
      const page = await view.api.get(route, { station, state, kind: menus.kind.value, source: menus.source.value, limit: Math.min(wanted[state] - items.length, 1000), cursor });
      items.push(...page.items);
      cursor = page.next;
    } while (cursor && items.length < wanted[state]);
    return { state, items, more: Boolean(cursor) };
  }

  const rowOf = (alarm) => h("li",
    h(".what",
      h(".row", stateOf(alarm), h("b", `${KINDS[alarm.kind]}${alarm.stream === name ? "" : ` on ${alarm.stream}`}`), h("small", `alarm ${alarm.id}`, alarm.repeats && `, repeats alarm ${alarm.repeats}`)),
      h("a", { href: links.alarm(alarm.stream, alarm.id) }, alarm.sentence),
      alarm.cause && h("p.quiet", `Cause: ${alarm.cause} · Action: ${alarm.action}`),
      alarm.state === "acknowledged" && h("p.quiet", `Acknowledged by ${alarm.acknowledged_by}`),
    ),
    h(".course", courseOf(alarm), h("small", "raised ", since(alarm.raised_at, zones.get(alarm.stream)))),
  );

  function groupOf({ state, items, more }) {
    const showMore = () => {
      wanted[state] *= 2;
      return update();
    };
    const title = [STATES[state], " ", h("small", `${more ? "the latest " : ""}${counted(items.length, "alarm")}`)];
    return card({ title }, h("ul.alarms", items.map(rowOf)), more && h(".row", button("Show more", showMore)));
  }

  async function update() {
    const own = ++turn;
    const groups = [];
    for (const state of menus.state.value ? [menus.state.value] : Object.keys(STATES)) groups.push(await latest(state));
    if (own !== turn) return;
    const found = groups.filter(({ items }) => items.length);
    const none = Object.values(menus).some(({ value }) => value)
      ? empty("No alarm matches", "Set the filters to “any” to see them all.")
      : empty("No alarms", streams.some((stream) => stream.active_model)
        ? "When the process changes, an alarm appears here with what moved, since when, and the likely cause."
        : "The line is watched once it has a model. Alarms then appear here as they are raised.");
    refresh(list, found.length ? found.map(groupOf) : none);
  }

  await update();
  const actions = h(".row.fields", field("State", menus.state), field("Kind", menus.kind), sources.length > 0 && field("Source", menus.source));
  view.show(heading("Alarms", { about: "Each is one change in a process.", actions }), list);
  view.every(5, update);
}
