// One scan: how it looks, how it was judged, and what each source contributes to it.
import { h } from "../kit/dom.js";
import { capital, count, number, percent, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { badge, card, heading, notice, table } from "../kit/widgets.js";
import { contributionsOf } from "./part/contributions.js";
import { gaugesOf } from "./part/gauges.js";
import { picturesOf } from "./part/pictures.js";
import { partStateOf } from "./part/state.js";
import { tagsOf } from "./part/tags.js";
import { tolerancesOf } from "./part/tolerances.js";
import { judgementOf } from "./part/verdict.js";
import { canvasOf } from "./shapes/canvas.js";
import { flagOf, limitsOf } from "./shapes/common.js";
import { verdictOf } from "./verdicts/common.js";

const MOST_OTHER_SCANS = 20;

export default async function (view) {
  const chosen = view.query.get("model");
  const stream = await view.api.get(view.route()); // first, so that its revision covers no tag that isn't shown
  const scan = await view.api.get(view.route(`/scans/${view.params.sequence}`), { model: chosen });
  const modelId = scan.model ?? scan.prepared?.model;
  const [model, others] = await Promise.all([
    modelId && view.api.get(view.route(`/models/${modelId}`)),
    view.api.get(view.route("/parts"), { part_id: scan.part_id, order: "newest", limit: MOST_OTHER_SCANS + 1 }),
  ]);
  const holdsIt = (period) => period.first_sequence <= scan.sequence && scan.sequence <= (period.last_sequence ?? Infinity);
  const [canvas, limits] = await Promise.all([scan.prepared && canvasOf(view, model), model && limitsOf(view, model, holdsIt)]);
  const page = { view, stream, scan, model, canvas, limits };
  const pictures = scan.removed ? null : picturesOf(page);
  const contributions = canvas && scan.coordinates && contributionsOf(page);
  const tolerances = tolerancesOf(page);
  const [judgement, state] = await Promise.all([judgementOf(page), partStateOf(page)]);

  const step = (label, sequence, rel) =>
    sequence >= 1 && sequence <= stream.scans ? h("a.button", { href: links.part(stream.name, sequence), rel }, label) : h("button", { disabled: true }, label);
  view.show(
    heading([`Part ${scan.part_id} `, scan.rules && [verdictOf(scan), " "], flagOf(scan), scan.history && [" ", badge("history")]], {
      about: [`Scan ${count(scan.sequence)} · `, scan.measured_at ? ["measured ", when(scan.measured_at, stream.time_zone), ` (${stream.time_zone})`] : "it came with no time", scan.model && ` · model ${scan.model}`],
      actions: [step("← Previous", scan.sequence - 1, "prev"), step("Next →", scan.sequence + 1, "next")],
    }),
    why(scan, stream),
    h(".columns.wide",
      h(".stack", judgement.element, pictures?.element ?? notice("info", scan.removed), tolerances.elements, contributions?.element),
      h(".stack", scan.coordinates && gaugesOf(page), state, tagsOf(page), placement(scan, model), otherScans(page, others), otherModels(page)),
    ),
  );
  await judgement.start();
  await pictures?.start();
  await tolerances.start();
  if (contributions) await contributions.start();
}

function why(scan, stream) {
  if (scan.flag) return notice(scan.coordinates ? "bad" : "warn", h("b", "Why it is flagged: "), `${capital(scan.reason)}.`);
  if (scan.model) return null;
  return notice("info", stream.active_model ? "This scan has no stored score under this model." : "The stream has no model yet, so this is the scan as it came. It is scored once the first model is trained.");
}

function sizeOf({ depth, size, hole }, unit) {
  const [deep, wide] = [`${number(Math.abs(depth), unit, 2)} ${depth < 0 ? "deep" : "high"}`, size && `${number(size, unit, 2)} wide`];
  if (hole) return `A hole ${wide}`;
  return wide ? `${deep} and ${wide}` : deep;
}

function placement({ pose, spot, missing }, model) {
  if (!pose && !spot) return null;
  const tidy = (value) => number(Math.abs(value) < 1e-9 ? 0 : value); // what the table fixes is 0 but for rounding
  const lengths = (...values) => `${values.map(tidy).join(", ")} ${model.unit}`;
  const rows = [
    spot && ["Most unusual spot", `${sizeOf(spot, model.unit)}, at ${lengths(spot.x, spot.y)}`],
    pose && ["Offset in x, y, z", lengths(pose.x, pose.y, pose.z)],
    pose && ["Turn", `${tidy(pose.turn)}°`],
    pose && ["Tilt in x, y", `${tidy(pose.tilt_x)}°, ${tidy(pose.tilt_y)}°`],
    ["No reading", percent(missing)],
  ];
  return card({ title: "On the table" }, h("dl.pairs", rows.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)])));
}

function otherScans({ stream, scan }, { items, next }) {
  const rows = items.filter(({ sequence }) => sequence !== scan.sequence).map((other) => [
    h("a", { href: links.part(stream.name, other.sequence) }, count(other.sequence)), when(other.measured_at, stream.time_zone), [other.rules && [verdictOf(other), " "], flagOf(other)],
  ]);
  const all = next && h("a", { href: links.parts(stream.name, { part_id: scan.part_id }) }, "All its scans");
  return rows.length > 0 && card({ title: "Other scans of this part" }, table(["Scan", "Measured", "Result"], rows), all);
}

function otherModels({ stream, scan }) {
  const rows = scan.scores.filter(({ model }) => model !== scan.model).map((score) => [
    h("a", { href: links.part(stream.name, scan.sequence, { model: score.model }) }, `Model ${score.model}`), flagOf(score),
  ]);
  return rows.length > 0 && card({ title: "Under other models" }, table(["Version", "Result"], rows));
}
