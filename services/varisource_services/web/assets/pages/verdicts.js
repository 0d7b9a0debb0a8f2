// What the line's verdicts go by, how the latest parts fared, and how the rules came to be.
import { call } from "../kit/api.js";
import { h, refresh } from "../kit/dom.js";
import { confirmChange } from "../kit/edits.js";
import { count, counted, percent, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { plot } from "../kit/view.js";
import { badge, button, card, facts, heading, notice, table } from "../kit/widgets.js";
import { labelOf, limitsOf, specify, unitOf } from "./capability/specify.js";
import { boundedCurves, FLAG_RULE, VERDICTS } from "./verdicts/common.js";

const LATEST = 500;
const MOST_VERSIONS = 20;

function changesIn(version, before = { specifications: {}, models: {} }) {
  const told = [...new Set([version, before].flatMap((each) => Object.keys(each.specifications)))].map((name) => {
    const [now, was] = [version, before].map(({ specifications }) => Object.hasOwn(specifications, name) && specifications[name]);
    if (!now) return `Deleted ${name}.`;
    if (JSON.stringify(now) !== JSON.stringify(was)) return `${was ? "Changed" : "Added"} ${name}: ${limitsOf({ definition: now })}.`;
    return version.models[name] !== before.models[name] && `Confirmed ${name} for model ${version.models[name]}.`;
  });
  if (version.fail_flagged !== Boolean(before.fail_flagged)) told.push(version.fail_flagged ? "A flagged part fails." : "A flag no longer fails a part.");
  return told.filter(Boolean).join(" ");
}

function latestOf({ name }, scans) {
  const reasons = scans.flatMap((scan) => scan.verdict_reasons.map((reason) => ({ ...reason, scan })));
  const groups = [...Map.groupBy(reasons, ({ rule, verdict, message }) => `${verdict} ${rule ?? message.split(":")[0]}`).values()].sort((a, b) => b.length - a.length);
  const shares = Object.entries(VERDICTS).map(([verdict, shown]) => {
    const parts = scans.filter((scan) => scan.verdict === verdict).length;
    return [badge(...shown), h("a", { href: links.parts(name, { verdict }) }, `${count(parts)} (${percent(parts / scans.length)})`)];
  });
  const rows = groups.map(([{ rule, verdict, message, scan }, ...more]) => [
    [rule === FLAG_RULE ? "Flag" : (rule ?? "The whole scan"), " ", badge(...VERDICTS[verdict])], count(more.length + 1),
    [h("a", { href: links.part(name, scan.sequence) }, scan.part_id), h("small.below", message)],
  ]);
  return card({ title: `The latest ${counted(scans.length, "scan")}` }, facts(shares), rows.length > 0 && table(["Rule", "Scans", "The latest"], rows));
}

export default async function (view) {
  const stream = await view.api.get(view.route());
  const latest = () => view.api.get(view.route("/parts"), { order: "newest", limit: LATEST });
  const [{ items: specified }, { items: versions }, model, parts] = await Promise.all([
    view.api.get(view.route("/specifications")),
    view.api.get(view.route("/rules"), { limit: MOST_VERSIONS + 1 }),
    stream.active_model ? view.api.get(view.route(`/models/${stream.active_model}`)) : null,
    latest(),
  ]);
  const mayChange = view.mayChange(stream);
  const then = (action) => async () => (await action()) && view.reload();
  const edit = (old) => then(() => specify(view, stream, { sources: model?.sources ?? [], channels: model?.channels, taken: specified.map(({ name }) => name), old }));
  const switchFlag = then(() => confirmChange(stream,
    { title: stream.fail_flagged ? "Stop failing flagged parts?" : "Fail flagged parts?", label: "Change the rules", send: (base) => view.api.put(view.route(), { fail_flagged: !stream.fail_flagged }, base) },
    h("p", stream.fail_flagged ? "From the next scan on, only the specifications fail a part." : `From the next scan on, an unusual part fails even within its specifications. At this stream's flag rate, so do about ${Number((100 * stream.flag_rate).toPrecision(2))}% of good parts.`),
  ));

  const rows = [
    ...specified.map((item) => [
      [h("b", item.name), " ", !item.confirmed && badge("To be confirmed", "warn")], `${labelOf(item)}: ${limitsOf({ ...item, unit: unitOf(item.definition, stream, model) })}`, mayChange && button("Change", edit(item), "small"),
    ]),
    [h("b", "Flag"), stream.fail_flagged ? "A flagged part fails" : "A flag fails no part", mayChange && button("Change", switchFlag, "small")],
  ];
  const typical = model?.kind !== "surface" && model && (await call("POST", view.route("/decode"), { body: {}, signal: view.signal }));
  const pictures = (typical ? boundedCurves(typical, "typical part", specified.map(({ name, definition }) => [name, definition])) : []).map(([title, figure]) => [plot(title), figure]);
  const history = versions.slice(0, MOST_VERSIONS).map((each, at) => [each.version, count(each.first_sequence), [changesIn(each, versions[at + 1]), h("small.below", `${each.created_by}, `, when(each.created_at, stream.time_zone))]]);
  const fared = h("div");
  const show = ({ items }) => refresh(fared, items.length > 0 && latestOf(stream, items));
  view.show(
    heading("Verdicts", { about: "Each scan is judged once, as it arrives. Only “pass” should open the line's gate.", actions: mayChange && button("Add a specification", edit(), "primary") }),
    !specified.length && !stream.fail_flagged && notice("warn", "This stream has no rules, so no part passes or fails."),
    specified.some(({ confirmed }) => !confirmed) && notice("bad", "No part passes: a specification on a source was set for another model. ", h("a", { href: links.capability(stream.name) }, "Confirm, change or delete it"), "."),
    h(".columns",
      card({ title: versions.length ? `Rules, version ${versions[0].version}` : "Rules", about: specified.length > 0 && ["Specifications are deleted under ", h("a", { href: links.capability(stream.name) }, "Capability"), "."] }, table([], rows), pictures.map(([element]) => element)),
      h(".stack", fared, history.length > 0 && card({ title: "Versions" }, table(["Version", "From scan", "Change"], history))),
    ),
  );
  show(parts);
  for (const [element, figure] of pictures) await view.draw(element, figure);
  view.every(5, async () => show(await latest()));
}
