// What each source does to this part, with the others left typical.
import { fill, h } from "../../kit/dom.js";
import { capital, sigmas } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { plot } from "../../kit/view.js";
import { card } from "../../kit/widgets.js";
import { coordinatesOf, inSigmas, small, titleOf } from "../shapes/common.js";

export function contributionsOf({ view, stream, scan, model, canvas, limits }) {
  // A source that only a missing channel shows has a guess for a coordinate.
  const shown = model.sources.filter((source) => scan.adjusted?.[source.number - 1] !== null);
  const panels = shown.map((source) => ({ source, words: h("p"), element: plot(`What source ${source.number} does to this part`, "sample") }));
  const position = Object.fromEntries(shown.map((source) => [`s${source.number}`, inSigmas(scan, source).toFixed(2)]));
  const sliders = h("a.button", { href: links.sources(stream.name, { model: model.active ? null : model.id, ...position }) }, "Open on the sliders");
  const about = `Each by itself, ${canvas.drawing ? `against the typical part (${canvas.unit})` : "with the typical part in grey"}.`;

  async function start() {
    const moves = await canvas.moves(scan.coordinates);
    const shapes = [];
    for (const { source, words } of panels) {
      fill(words, capital(moves.find((move) => move.source === source.number)?.words ?? "as the typical part"));
      shapes.push(await canvas.decode(coordinatesOf([[source.number, scan.coordinates[source.number - 1]]])));
    }
    for (const [at, figure] of canvas.beside(shapes, "this source", shown).entries()) await view.draw(panels[at].element, small(figure));
  }

  const figureOf = ({ source, words, element }) => h("figure", h("figcaption", h("h3", titleOf(source), " ", h("small", `${sigmas(inSigmas(scan, source))}${limits.adjusted_for.length ? " among all parts" : ""}`)), words), h("div", source.channel && h("small", `Channel ${source.channel}`), element));
  return { element: card({ title: "What each source contributes", about, actions: sliders }, h(".contributions", panels.map(figureOf))), start };
}
