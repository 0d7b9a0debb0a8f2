// A model's sources: what each does to a part, what drives it, and how well they explain the line.
import { h } from "../kit/dom.js";
import { count, counted, percent } from "../kit/format.js";
import { links } from "../kit/links.js";
import { plot } from "../kit/view.js";
import { badge, card, empty, heading, notice } from "../kit/widgets.js";
import { canvasOf } from "./shapes/canvas.js";
import { mayChange, routeOf } from "./shapes/common.js";
import { detailOf } from "./sources/detail.js";
import { scatterOf } from "./sources/scatter.js";
import { offerToScore } from "./sources/scoring.js";
import { slidersOf } from "./sources/sliders.js";
import { stageOf } from "./sources/stage.js";

const LATEST_PARTS = 1000;

export default async function (view) {
  const stream = await view.api.get(routeOf(view));
  const id = view.query.get("model") || stream.active_model;
  if (!id) return waitForModel(view, stream);
  const model = await view.api.get(routeOf(view, `/models/${encodeURIComponent(id)}`));
  const sweepOf = ({ number }) => view.api.get(routeOf(view, `/models/${model.id}/sources/${number}/sweep`));
  const [canvas, ...sweeps] = await Promise.all([canvasOf(view, model), ...model.sources.map(sweepOf)]);

  const partLink = (sequence) => links.part(stream.name, sequence, { model: model.id });
  const page = { view, stream, model, canvas, partLink };
  const stage = stageOf(page, sweeps);
  const sliders = slidersOf(page, stage);
  const detail = detailOf(page);
  const scatter = scatterOf(page);
  const errors = plot("Unexplained variation against the number of sources, beside PCA's", "tall");
  const { length } = model.sources;
  view.show(
    heading("Sources of variation", {
      about: `${counted(length, "source")} ${length === 1 ? "explains" : "explain"} ${(100 * (1 - model.unexplained)).toFixed(1)}% of how ${count(model.baseline_parts)} baseline parts differ.`,
      actions: [
        model.provisional && badge("provisional", "warn"),
        badge(model.active ? "active" : "not active", model.active ? "good" : "info"),
        h("a", { href: links.models(stream.name) }, `Model ${model.id}`),
      ],
    }),
    !model.active && stream.active_model && notice("info", "This version does not judge the line. ", h("a", { href: links.sources(stream.name) }, `See the active one, model ${stream.active_model}.`)),
    h(".columns.bench", stage.element, sliders.element),
    model.notes.length > 0 && notice(model.provisional ? "warn" : "", model.notes.map((note) => h("p", note))),
    detail.element,
    h(".columns.even", scatter.element, card({ title: "How many sources it takes", about: againstPca(model) }, errors)),
  );
  await sliders.start();

  const scored = { model: model.id, coordinate: `${model.sources[0].number}:-1e300:`, order: "newest", limit: LATEST_PARTS };
  const [{ items: parts }, drivers] = await Promise.all([
    view.api.get(routeOf(view, "/parts"), scored),
    view.api.get(routeOf(view, "/sources/drivers"), { model: model.id }),
  ]);
  if (!parts.length && !model.active && stream.scans && mayChange(view, stream)) detail.element.before(offerToScore(page));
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
  let shown;
  const show = ({ scans, baseline_parts: needed, training, state }) => {
    const stopped = ["failed", "cancelled"].includes(training?.state);
    const [title, advice] = state === "archived" ? ["There are no sources", "This stream was archived before it had a model."]
      : !training ? ["The baseline is being collected", `${count(scans)} of ${count(needed)} scans have come. The sources appear here once the first model is trained on them.`]
      : stopped ? ["The first training did not finish", `${training.error ?? "It was cancelled."} Train again from the models page.`]
      : ["The first model is being trained", `${training.step || "Waiting for a trainer"} (${percent(training.progress)}). The sources appear here when it is done.`];
    if (shown !== advice) view.show(empty(title, advice, h("a.button", { href: links.models(stream.name) }, "Go to models")));
    shown = advice;
  };
  show(stream);
  view.every(3, async () => {
    const now = await view.api.get(routeOf(view));
    return now.active_model ? view.reload() : show(now);
  });
}
