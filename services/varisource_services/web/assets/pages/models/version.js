// One version, beside the active model.
import { path, urlOf } from "../../kit/api.js";
import { h } from "../../kit/dom.js";
import { confirmChange } from "../../kit/edits.js";
import { count, counted, number, percent } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, button, card, notice, table } from "../../kit/widgets.js";
import { movementInWords } from "../shapes/common.js";

export const unexplained = (version) => number(100 * version.unexplained, "%", 2).replace(" ", "");
const unitOf = (version) => version.unit || (version.kind === "surface" ? "mm" : "");
const steerer = ({ steering, pinned_to: pin }) => (steering ? `${steering.tag} (${steering.follows.toFixed(2)})` : pin && movementInWords(pin));
const steeredBy = ({ sources: own }) => own.map(steerer).filter(Boolean).join(", ");

function figures(version, active) {
  const both = [version, active].filter(Boolean);
  const { comparison } = version;
  const tried = comparison?.this && (!active || comparison.model === active.id) && [comparison.this, comparison.other].slice(0, both.length);
  return table(["", ...both.map(({ id, active: inUse }) => `Model ${id}${inUse ? " (active)" : ""}`)], [
    ["Method", ...both.map(({ method }) => method)],
    ["Baseline scans", ...both.map(({ baseline_parts }) => count(baseline_parts))],
    ["Sources", ...both.map(({ sources }) => count(sources.length))],
    ["Unexplained variation", ...both.map(unexplained)],
    ["Flag rate", ...both.map(({ limits }) => `${number(100 * limits.flag_rate)}%`)],
    ["Adjusted for", ...both.map(({ limits }) => limits.adjusted_for.join(", ") || "no tag")],
    both.some((each) => steeredBy(each)) && ["Steered by", ...both.map((each) => steeredBy(each) || "nothing")],
    tried && [`Flagged, of ${counted(comparison.scans, "scan")}*`, ...tried.map((each) => percent(each?.flagged))],
    tried && ["Median residual*", ...tried.map((each) => number(each?.residual, unitOf(version)))],
  ].filter(Boolean));
}

function sources(version, active) {
  const among = (model, source) => model.sources.some((each) => each.number === source.number);
  function match(source) {
    if (!among(active, source)) return badge("New", "info");
    const measured = source.match?.status === "matched" && version.comparison?.model === active.id;
    return badge(measured ? `Matched, ${percent(source.match.strength)}` : "Matched", "good");
  }
  const name = (source) => `${source.number}. ${source.name}`;
  const lost = active?.sources.filter((source) => !among(version, source)) ?? [];
  return table(["Source", "Share", "σ", "Stability", ...(active ? [`Against model ${active.id}`] : [])], [
    ...version.sources.map((source) => [name(source), percent(source.share), h("span.unbroken", number(source.sigma, source.unit)), percent(source.stability), ...(active ? [match(source)] : [])]),
    ...lost.map((source) => [h("span.quiet", name(source)), "", "", "", badge("Not found", "warn")]),
  ]);
}

// `onchange` is null for those who may change nothing. It is `linked` to its Sources page.
export function versionCard(view, stream, version, active, onchange, { linked = true } = {}) {
  const route = path`streams/${stream.name}`;
  const other = version.active ? null : active;
  const confirm = (title, label, text, send) => async () => (await confirmChange(stream, { title, label, send }, h("p", text))) && onchange();
  const promote = confirm(`Promote model ${version.id}?`, "Promote",
    "New scans are scored with it, and the charts start a new period with its limits. Open alarms stay open, and stored scans keep their scores until you re-score them. If the stream has a specification on a source, no part passes until you confirm it.",
    (base) => view.api.post(`${route}/models/${version.id}/promote`, undefined, base));
  const rescore = confirm(`Re-score ${counted(stream.scans, "scan")} with model ${version.id}?`, "Re-score",
    `${version.active ? "Past parts are then shown with this model's scores." : "Its scores are only added, so that you can see the parts through this model."} No score is overwritten, and no alarm is raised.`,
    (base) => view.api.post(`${route}/jobs`, { kind: "rescoring", model: version.id }, base));
  const actions = [
    linked && h("a.button", { href: links.sources(stream.name, { model: version.active ? null : version.id }) }, "See its sources"),
    h("a.button", { href: urlOf(`${route}/models/${version.id}/file`), download: true }, "Download"),
    onchange && stream.scans > 0 && button("Re-score the past", rescore),
    onchange && !version.active && button("Promote", promote, "primary"),
  ];
  const shown = figures(version, other);
  return card({ title: other ? `Model ${version.id} beside the active model` : `Model ${version.id}`, actions },
    version.notes.length > 0 && notice(version.provisional ? "warn" : "info", version.notes.map((note) => h("p", note))),
    h(".columns.versus", shown, sources(version, other)),
    shown.textContent.includes("*") && h("small", "* The stream's latest when this model was made. A model has an advantage on scans of its own baseline."),
  );
}
