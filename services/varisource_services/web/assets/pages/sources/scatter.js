// The latest parts, on any two of their values.
import { fill, h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { plot } from "../../kit/view.js";
import { card, field, select } from "../../kit/widgets.js";
import { axisTitleOf, inSigmas, linkParts, tagNames, tagOf } from "../shapes/common.js";

export function scatterOf({ view, stream, model, canvas, partLink }) {
  const axes = new Map([
    ...model.sources.map((source) => [`source_${source.number}`, { title: axisTitleOf(source), unit: "σ", read: (part) => inSigmas(part, source) }]),
    ["residual", { title: "Residual", unit: canvas.unit, read: (part) => part.residual }],
    ["sequence", { title: "Scan number", read: (part) => part.sequence }],
  ]);
  const [about, body, picture] = [h("span", "Loading the parts…"), h(".stack.tight"), plot("A scatter of the latest parts", "scatter")];

  async function start(parts) {
    if (!parts.length) return fill(about, "This version has scored no stored part yet.");
    const menu = (name, options, usual) => {
      const asked = view.query.get(name);
      const onchange = ({ target }) => {
        view.remember({ [name]: target.value });
        draw();
      };
      return select({ value: options.some(([value]) => value === asked) ? asked : options[usual][0], onchange }, options);
    };
    const choices = [...axes].map(([key, { title }]) => [key, title]);
    const menus = [menu("x", choices, 0), menu("y", choices, 1), menu("colour", [["", "flag"], ...tagNames(parts).map((name) => [name, name])], 0)];

    async function draw() {
      const [x, y, tag] = [axes.get(menus[0].value), axes.get(menus[1].value), menus[2].value];
      const points = parts.map((part) => ({ ...part, x: x.read(part), y: y.read(part), group: tagOf(part, tag) }));
      await view.draw(picture, Figures.scatter({ points, x, y, tag }));
      linkParts(picture, partLink);
    }

    fill(about, `The latest ${count(parts.length)}. Click one to open it, or `, h("a", { href: links.parts(stream.name) }, "list them"), ".");
    fill(body, h(".menus", ["Across", "Up", "Colour by"].map((label, at) => field(label, menus[at]))), picture);
    await draw();
  }

  return { element: card({ title: "The parts", about }, body), start };
}
