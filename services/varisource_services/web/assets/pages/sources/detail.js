// One source up close: the tags that drive it, and real parts from along it.
import { coalesced } from "../../kit/coalesced.js";
import { fill, h } from "../../kit/dom.js";
import { askToChange } from "../../kit/edits.js";
import { count, number, percent, sigmas } from "../../kit/format.js";
import { plot } from "../../kit/view.js";
import { button, card, facts, field, notice, select } from "../../kit/widgets.js";
import { valuesOf } from "../shapes/canvas.js";
import { inSigmas, small, titleOf } from "../shapes/common.js";
import { stabilityOf } from "./sliders.js";

const QUANTILES = ["0,25,50,75,100", "0,5,50,95,100", "0,1,50,99,100", "5,25,50,75,95", "10,30,50,70,90"];
const MOST_DRIVERS = 3;
const NAMES = { 0: "lowest", 50: "median", 100: "highest" };
const nameOf = (quantile) => NAMES[quantile] ?? `${quantile}%`;

export function detailOf({ view, stream, model, canvas, partLink }) {
  const chosen = model.sources.find(({ number }) => number === Number(view.query.get("source"))) ?? model.sources[0];
  const asked = view.query.get("quantiles");
  const which = select({ value: chosen.number, "aria-label": "Source to look into", onchange: choose }, model.sources.map((source) => [source.number, titleOf(source)]));
  const quantiles = select(
    { value: QUANTILES.includes(asked) ? asked : QUANTILES[0], onchange: choose },
    QUANTILES.map((list) => [list, list.split(",").map(nameOf).join(", ")]),
  );
  const sourceOf = () => model.sources[which.selectedIndex];
  const [figures, tags, samples, basis] = [h("div"), h(".stack.tight"), h("div", h("p.quiet", "Loading the parts…")), h("small")];
  const scans = new Map();
  let parts, drivers;

  function showFigures(source) {
    fill(figures, facts([
      ["Share of the variation", percent(source.share)],
      ["Standard deviation (σ)", number(source.sigma, source.unit)],
      ["Stability", source.stability === null ? h("small", `not measured by ${model.method}`) : [percent(source.stability), " ", stabilityOf(source)]],
      ["Distinct from the others", percent(source.distinctness)],
    ]));
  }

  async function showDrivers(source) {
    const tried = drivers.sources.find(({ number }) => number === source.number).drivers;
    const clear = tried.filter((driver) => driver.clear);
    const plots = clear.slice(0, MOST_DRIVERS).map((driver) => [driver, plot(`The mean of this source by ${driver.tag}`, "driver")]);
    const none = !drivers.parts ? "They are found from scored parts."
      : tried.length ? `None of the tags (${tried.map(({ tag }) => tag).join(", ")}) explains more of it than chance would.`
      : "There is no tag to try. Send the machine, cavity, lot or a temperature with each scan to learn what drives this source.";
    fill(tags,
      h("h3", "Driving tags ", drivers.parts > 0 && h("small", `over the latest ${count(drivers.parts)} parts`)),
      plots.length ? h(".drivers", plots.map(([{ tag, share }, element]) => h("figure", h("figcaption", h("b", tag), ` explains ${percent(share)} of it`), element))) : h("p.quiet", none),
      clear.length > MOST_DRIVERS && h("p.quiet", `Also: ${clear.slice(MOST_DRIVERS).map(({ tag, share }) => `${tag} (${percent(share)})`).join(", ")}.`),
    );
    for (const [driver, element] of plots) await view.draw(element, Figures.driver({ driver, unit: source.unit }));
  }

  // A scan that can't be read any more leaves a gap, and not the whole row.
  async function measured({ sequence }) {
    if (!scans.has(sequence)) {
      const scan = await view.api.get(view.route(`/scans/${sequence}`), { model: model.id }).catch((error) => {
        if (!error.status) throw error;
      });
      if (scan?.prepared) scans.set(sequence, valuesOf(scan.prepared));
    }
    return scans.get(sequence) ?? canvas.typical.map(() => null);
  }

  async function showParts(source) {
    if (!parts.length) return fill(samples, h("p.quiet", "This version has scored no stored part yet."));
    fill(basis, `among the latest ${count(parts.length)}, as measured${source.channel ? ` in channel ${source.channel}` : ""}, ${canvas.drawing ? `against the typical part (${canvas.unit})` : "with the typical part in grey"}`);
    const ranked = parts.toSorted((a, b) => inSigmas(a, source) - inSigmas(b, source));
    const picks = quantiles.value.split(",").map((quantile) => {
      const part = ranked[Math.round((quantile / 100) * (ranked.length - 1))];
      return { quantile, part, element: plot(`Part ${part.part_id}, against the typical part`, "sample") };
    });
    fill(samples, h(".samples", picks.map(({ quantile, part, element }) =>
      h("figure", h("figcaption", h("small", `${nameOf(quantile)} · ${sigmas(inSigmas(part, source))}`), h("a", { href: partLink(part.sequence) }, part.part_id)), element))));
    const shapes = [];
    for (const { part } of picks) shapes.push(await measured(part));
    for (const [at, figure] of canvas.beside(shapes, "scan", picks.map(() => source)).entries()) await view.draw(picks[at].element, small(figure));
  }

  const show = coalesced(async () => {
    const source = sourceOf();
    showFigures(source);
    if (!parts) return;
    await showDrivers(source);
    await showParts(source).catch((error) => fill(samples, notice("bad", error.message)));
  });

  function choose() {
    view.remember({ source: which.value, quantiles: quantiles.selectedIndex ? quantiles.value : null });
    show();
  }

  async function rename() {
    const source = sourceOf();
    const route = view.route(`/sources/${source.number}/name`);
    const submit = ({ name }, base) => (name.trim() ? view.api.put(route, { name }, base) : view.api.delete(route, base));
    async function present() {
      const { sources } = await view.api.get(view.route(`/models/${model.id}`));
      return `Its name is now “${sources.find(({ number }) => number === source.number).name}”.`;
    }
    const input = h("input", { name: "name", value: source.given_name, placeholder: source.own_name, maxlength: 80, autofocus: true });
    const hint = `It holds in alarms, charts and every version of the model. Leave it empty for “${source.own_name}”.`;
    if (await askToChange(view, stream, { title: `Rename source ${source.number}`, label: "Save", submit, present }, field("Name", input, hint))) view.reload();
  }

  showFigures(chosen);
  return {
    element: card({ title: "One source up close", actions: [which, view.mayChange(stream) && button("Rename", rename)] },
      h(".close-up", figures, tags),
      h(".heading", h("h3", "Real parts along it ", basis), h("label.inline", "Quantiles", quantiles)),
      samples,
    ),
    start(latest, found) {
      [parts, drivers] = [latest, found];
      return show();
    },
  };
}
