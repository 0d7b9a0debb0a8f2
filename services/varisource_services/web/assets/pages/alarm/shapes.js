// The part before and after the change. Two maps of one surface would look alike, so it gets their difference.
import { fill, h } from "../../kit/dom.js";
import { plot } from "../../kit/view.js";
import { card } from "../../kit/widgets.js";
import { canvasOf, curvesOf, figureOf, valuesOf } from "../shapes/canvas.js";
import { minus } from "../shapes/common.js";

// With `brief`, only the channel that the sentence names is drawn.
export function shapesOf(view, model, { brief = false } = {}) {
  const [about, picture] = [h("span"), plot("The part before and after the change", "tall")];
  const element = card({ title: "Before and after", about }, picture);
  let canvas, drawn;

  async function update({ shapes, kind, sentence, pattern: place }) {
    element.hidden = !(shapes?.before && shapes.after);
    if (element.hidden || drawn === JSON.stringify(shapes)) return;
    const [before, after, pattern] = [shapes.before, shapes.after, shapes.pattern].map((shape) => shape && valuesOf(shape));
    const subject = kind === "scatter" ? "A part two standard deviations up" : "The typical part";
    if (model.kind === "surface") {
      canvas ??= await canvasOf(view, model);
      const shown = place ? "The new pattern, which no source explains." : "The marks of several parts, laid on one.";
      fill(about, pattern ? shown : `${subject}, after minus before.`);
      await view.draw(picture, pattern ? canvas.map(pattern, "new pattern", { spot: place?.at }) : canvas.map(minus(after, before), "after − before"));
    } else {
      fill(about, pattern ? `${subject}, and ${place ? "the new pattern that no source explains" : "the marks of several parts"}.` : `${subject}.`);
      const panels = curvesOf(shapes.before, model).map(({ cut, ...curve }) => ({ ...curve, before: cut(before), after: cut(after), pattern: pattern && cut(pattern) }));
      const named = panels.filter(({ name }) => sentence.includes(`channel ${name}`)).sort((a, b) => b.name.length - a.name.length)[0] ?? panels[0];
      if (brief && named.name) about.append(` Channel ${named.name}.`);
      await view.draw(picture, brief ? Figures.changeProfile(named) : figureOf("changeProfile", panels, sentence));
    }
    drawn = JSON.stringify(shapes);
  }

  return { element, update };
}
