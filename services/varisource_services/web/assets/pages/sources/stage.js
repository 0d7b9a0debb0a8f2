// The one shape that all the sliders move.
import { coalesced } from "../../kit/coalesced.js";
import { h } from "../../kit/dom.js";
import { known, number } from "../../kit/format.js";
import { plot } from "../../kit/view.js";
import { button, card, select } from "../../kit/widgets.js";
import { coordinatesOf, minus, reachOf } from "../shapes/common.js";
import { Motion } from "./motion.js";

const { extent } = Figures;
const FACTORS = [1, 10, 100, 1000, 10000].flatMap((power) => [power, 2 * power, 5 * power]);
const EYES = { Corner: { x: 0.25, y: -1, z: 0.72 }, Top: { x: 0, y: -0.01, z: 1.3 }, Front: { x: 0, y: -1.35, z: 0.1 }, Side: { x: 1.35, y: 0, z: 0.1 } };

export function stageOf({ view, model, canvas }, sweeps) {
  const { mesh } = canvas.drawing || {};
  const drawnOf = (values) => (mesh ? mesh.kept.map((sample) => values[sample]) : values);
  const typical = drawnOf(canvas.typical);
  const motion = new Motion(sweeps, typical);
  const changes = sweeps.map(({ frames }) => frames.map((frame) => minus(frame, typical)));
  const reaches = changes.map((frames) => Math.max(...frames.map((frame) => reachOf(frame, mesh ? 0.998 : 1))));
  const bounds = [Math.min, Math.max].map((pick) => typical.map((_, at) => pick(0, ...changes.flat().map((frame) => frame[at] ?? 0))));
  const size = Math.max(...(mesh?.points ?? [typical]).map(extent).map(([low, high]) => high - low));

  const within = (share, reach) => FACTORS.filter((factor) => factor === 1 || factor * reach <= share * size);
  const factors = [...new Set([1, 2, 5, ...within(0.5, Math.min(...reaches))])];
  const asked = Number(view.query.get("exaggeration"));
  const exaggeration = select(
    { value: factors.includes(asked) ? asked : within(mesh ? 0.06 : 0.15, Math.max(...reaches)).at(-1), onchange: exaggerate },
    factors.map((factor) => [factor, factor === 1 ? "true size" : `×${factor}`]),
  );
  const picture = plot("The part at the sliders, against the typical part", "stage");
  const caption = h("span");
  let position = sweeps.map(() => 0);
  let eye = EYES.Corner; // until the next drawing
  let grown = {};

  // The axes only ever grow while the sliders move, so that it is the part that is seen to change.
  function profileFigure(shape, change, factor) {
    const stretched = (by) => by.map((value, at) => (known(typical[at]) ? typical[at] + factor * (value ?? 0) : shape[at]));
    grown.range = extent([...(grown.range ?? bounds.flatMap(stretched)), ...stretched(change)]);
    grown.reach = Math.max(grown.reach ?? 0, ...reaches, reachOf(change, 1));
    return Figures.movedProfile({ ...canvas.profile, shape, name: "at the sliders", exaggeration: factor, ...grown });
  }

  // The colours span the sources that are moved, so that a small one shows too.
  function surfaceFigure(change, factor) {
    const moved = reaches.filter((_, n) => position[n] !== 0);
    const reach = Math.max(...(moved.length ? moved : reaches));
    const figure = Figures.movedSurface({ ...mesh, deviation: change, ends: [...bounds, change], reach, exaggeration: factor, unit: canvas.unit });
    const { scene } = figure.layout;
    const away = Math.max(1, (1.9 * picture.clientHeight) / picture.clientWidth); // so that a narrow picture holds it all
    // Plotly itself forgets a turn that is still going on, or that ended outside the picture.
    scene.camera = eye ? { ...scene.camera, eye: { x: away * eye.x, y: away * eye.y, z: away * eye.z } } : (picture._fullLayout?.scene?._scene?.getCamera?.() ?? scene.camera);
    figure.layout.uirevision = undefined;
    eye = null;
    return figure;
  }

  const redraw = coalesced(async () => {
    await new Promise(requestAnimationFrame);
    const [shape, exact, factor] = [motion.shapeAt(position), motion.isExactAt(position), Number(exaggeration.value)];
    const change = minus(shape, typical);
    caption.textContent = position.some(Boolean)
      ? `Up to ${number(reachOf(change, 1), canvas.unit, 2)} from the typical part.`
      : "The typical part. Move a slider to see what its source does.";
    await view.draw(picture, mesh ? surfaceFigure(change, factor) : profileFigure(shape, change, factor));
    picture.setAttribute("aria-busy", !exact);
  });

  const settle = coalesced(async () => {
    const at = position;
    if (motion.isExactAt(at)) return;
    motion.settle(at, drawnOf(await canvas.decode(coordinatesOf(model.sources.map((source, n) => [source.number, at[n]])))));
    redraw();
  });

  function exaggerate() {
    grown = {};
    view.remember({ exaggeration: exaggeration.value });
    redraw();
  }

  function look(from) {
    eye = from;
    return redraw();
  }

  const views = mesh && h(".row.joined", { role: "group", "aria-label": "Look from" }, Object.entries(EYES).map(([name, from]) => button(name, () => look(from), "small")));
  return {
    element: card({ title: mesh ? "The surface" : "The profile", about: caption, actions: [views, h("label.inline", "Exaggeration", exaggeration)] }, picture),
    moveTo(coordinates) {
      position = coordinates;
      picture.setAttribute("aria-busy", true);
      return Promise.all([redraw(), settle()]);
    },
    rescale: () => (grown = {}),
  };
}
