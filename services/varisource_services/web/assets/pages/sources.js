// A model's sources: what each does to a part, what drives it, and how well they explain the line.
import { h, refresh } from "../kit/dom.js";
import { count, counted, percent } from "../kit/format.js";
import { links } from "../kit/links.js";
import { plot } from "../kit/view.js";
import { badge, card, heading, notice } from "../kit/widgets.js";
import { versionCard } from "./models/version.js";
import { canvasOf } from "./shapes/canvas.js";
import { detailOf } from "./sources/detail.js";
import { pinsOf } from "./sources/pins.js";
import { scatterOf } from "./sources/scatter.js";
import { offerToScore } from "./sources/scoring.js";
import { slidersOf } from "./sources/sliders.js";
import { stageOf } from "./sources/stage.js";
import { phaseOf, progressOf } from "./stream/progress.js";

const LATEST_PARTS = 1000;

export default async function (view) {
  const stream = await view.api.get(view.route());
  const id = view.query.get("model") || stream.active_model;
  if (!id) return waitForModel(view, stream);
  const model = await view.api.get(view.route(`/models/${encodeURIComponent(id)}`));
  const sweepOf = ({ number }) => view.api.get(view.route(`/models/${model.id}/sources/${number}/sweep`));
  const [canvas, ...sweeps] = await Promise.all([canvasOf(view, model), ...model.sources.map(sweepOf)]);

  const partLink = (sequence) => links.part(stream.name, sequence, { model: model.id });
  const page = { view, stream, model, canvas, partLink };
  const stage = stageOf(page, sweeps);
  const sliders = slidersOf(page, stage);
  const detail = detailOf(page);
  const pins = pinsOf(page);
  const active = !model.active && stream.active_model && (await view.api.get(view.route(`/models/${stream.active_model}`)));
  const scatter = scatterOf(page);
  const errors = plot("Unexplained variation against the number of sources, beside PCA's", "tall");
  const { length } = model.sources;
  view.show(
    heading("Sources of variation", {
      about: `${counted(length, "source")} ${length === 1 ? "explains" : "explain"} ${percent(1 - model.unexplained, 1)} of how ${count(model.baseline_parts)} baseline parts differ.`,
      actions: [
        model.provisional && badge("Provisional", "warn"),
        badge(model.active ? "Active" : "Not active", model.active ? "good" : "info"),
        h("a", { href: links.models(stream.name, { model: model.id }) }, `Model ${model.id}`),
      ],
    }),
    !model.active && stream.active_model && notice("info", "This version does not judge the line. ", h("a", { href: links.sources(stream.name) }, `See the active one, model ${stream.active_model}.`)),
    h(".columns.bench", stage.element, sliders.element),
    pins.element,
    active ? versionCard(view, stream, model, active, view.mayChange(stream) && (() => view.reload()), { linked: false }) : model.notes.length > 0 && notice(model.provisional ? "warn" : "", model.notes.map((note) => h("p", note))),
    detail.element,
    h(".columns.even", scatter.element, card({ title: "How many sources it takes", about: againstPca(model) }, errors)),
  );
  await Promise.all([sliders.start(), pins.start()]);

  const scored = { model: model.id, coordinate: `${model.sources[0].number}:-1e300:`, order: "newest", limit: LATEST_PARTS };
  const [{ items: parts }, drivers] = await Promise.all([
    view.api.get(view.route("/parts"), scored),
    view.api.get(view.route("/sources/drivers"), { model: model.id }),
  ]);
  if (!parts.length && !model.active && stream.scans && view.mayChange(stream)) detail.element.before(offerToScore(page));
  sliders.showDrivers(drivers);
  await scatter.start(parts);
  await view.draw(errors, Figures.errorCurve({ shares: model.error_curve, pca: model.pca_curve, chosen: length, unexplained: model.unexplained }));
  await detail.start(parts, drivers);
}

function againstPca({ sources, unexplained, pca_curve: pca }) {
  const own = `On held-out parts, this model leaves ${percent(unexplained)} unexplained`;
  if (pca.length < sources.length) return `${own}. Its file has no curve for PCA.`;
  return `${own}; PCA with ${counted(sources.length, "component")} leaves ${percent(pca[sources.length - 1])}.`;
}

function waitForModel(view, stream) {
  const element = h("div");
  const show = (now) => {
    const phase = phaseOf(now);
    refresh(element, card({ title: phase.title, about: "The sources appear here once the stream has a model.", actions: h("a.button", { href: links.models(stream.name) }, "Go to models") }, progressOf(phase)));
  };
  view.show(heading("Sources of variation"), element);
  show(stream);
  view.every(3, async () => {
    const now = await view.api.get(view.route());
    return now.active_model ? view.reload() : show(now);
  });
}
