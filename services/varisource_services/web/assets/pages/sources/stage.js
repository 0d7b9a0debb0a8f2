// The one shape that all the sliders move.
import { coalesced } from "../../kit/coalesced.js";
import { h } from "../../kit/dom.js";
import { known, number } from "../../kit/format.js";
import { plot } from "../../kit/view.js";
import { button, card, select } from "../../kit/widgets.js";
import { figureOf } from "../shapes/canvas.js";
import { coordinatesOf, minus, reachOf } from "../shapes/common.js";
import { Motion } from "./motion.js";

const { extent, rootMeanSquare } = Figures;
const FACTORS = [1, 10, 100, 1000, 10000].flatMap((power) => [power, 2 * power, 5 * power]);
const EYES = { Corner: { x: 0.25, y: -1, z: 0.72 }, Top: { x: 0, y: -0.01, z: 1.3 }, Front: { x: 0, y: -1.35, z: 0.1 }, Side: { x: 1.35, y: 0, z: 0.1 } };

const framesOf = ({ frames, channels, coordinates }) => frames ?? coordinates.map((_, at) => channels.flatMap((each) => each.frames[at]));

export function stageOf({ view, model, canvas }, swept) {
  const sweeps = swept.map((sweep) => ({ ...sweep, frames: framesOf(sweep) }));
  const { mesh } = canvas.drawing || {};
  const drawnOf = (values) => (mesh ? mesh.kept.map((sample) => values[sample]) : values);
  const typical = drawnOf(canvas.typical);
  const motion = new Motion(sweeps, typical);
  const changes = sweeps.map(({ frames }) => frames.map((frame) => minus(frame, typical)));
  // The surface, the profile or each channel: its size, and how far each source moves it.
  const pieces = (canvas.curves || [{ cut: (values) => values }]).map((piece) => ({
    ...piece,
    span: Math.max(...(mesh?.points ?? [piece.typical]).map(extent).map(([low, high]) => high - low)),
    reaches: changes.map((frames) => Math.max(...frames.map((frame) => reachOf(piece.cut(frame), mesh ? 0.998 : 1)))),
    moves: changes.map((frames) => rootMeanSquare(piece.cut(minus(frames.at(-1), frames[0])).filter(known)) / piece.noise),
  }));
  // Each source, as a share of the piece that it moves most.
  const shares = sweeps.map((_, n) => pieces.reduce((a, b) => (b.moves[n] > a.moves[n] ? b : a))).map(({ reaches, span }, n) => reaches[n] / span);
  const bounds = [Math.min, Math.max].map((pick) => typical.map((_, at) => pick(0, ...changes.flat().map((frame) => frame[at] ?? 0))));

  const within = (most, share) => FACTORS.filter((factor) => factor === 1 || factor * share <= most);
  const factors = [...new Set([1, 2, 5, ...within(0.5, Math.min(...shares))])];
  const asked = Number(view.query.get("exaggeration"));
  const exaggeration = select(
    { value: factors.includes(asked) ? asked : within(mesh ? 0.06 : 0.15, Math.max(...shares)).at(-1), onchange: exaggerate },
    factors.map((factor) => [factor, factor === 1 ? "true size" : `×${factor}`]),
  );
  const picture = plot("The part at the sliders, against the typical part", "stage");
  const caption = h("span");
  let position = sweeps.map(() => 0);
  let eye = EYES.Corner; // until the next drawing
  let grown = {};
  let latest = 0; // the source that was moved last, whose channels come first

  // The axes only ever grow while the sliders move, so that it is the part that is seen to change.
  function profileFigure(shape, change, factor) {
    const stretched = (by) => by.map((value, at) => (known(typical[at]) ? typical[at] + factor * (value ?? 0) : shape[at]));
    const drawn = stretched(change);
    const panels = pieces.map(({ cut, reaches, moves, ...curve }, n) => {
      const { range = bounds.map(stretched).flatMap(cut), reach = 0 } = grown[n] ?? {};
      grown[n] = { range: extent([...range, ...cut(drawn)]), reach: Math.max(reach, ...reaches, reachOf(cut(change), 1)) };
      return { ...curve, shape: cut(shape), label: "at the sliders", exaggeration: factor, size: moves[latest], ...grown[n] };
    });
    return figureOf("movedProfile", panels);
  }

  function distance(change) {
    const { cut, name, unit = canvas.unit } = pieces.reduce((a, b) => (reachOf(b.cut(change), 1) / b.noise > reachOf(a.cut(change), 1) / a.noise ? b : a));
    return `Up to ${number(reachOf(cut(change), 1), unit, 2)} from the typical part${name ? `, in channel ${name}` : ""}.`;
  }

  // The colours span the sources that are moved, so that a small one shows too.
  function surfaceFigure(change, factor) {
    const [{ reaches }] = pieces;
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
      ? distance(change)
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
    element: card({ title: mesh ? "The surface" : model.channels ? "The channels" : "The profile", about: caption, actions: [views, h("label.inline", "Exaggeration", exaggeration)] }, model.channels ? h(".channels", picture) : picture),
    moveTo(coordinates) {
      const moved = coordinates.findIndex((each, n) => each !== position[n] && each !== 0);
      [position, latest] = [coordinates, moved < 0 ? latest : moved];
      picture.setAttribute("aria-busy", true);
      return Promise.all([redraw(), settle()]);
    },
    rescale: () => (grown = {}),
  };
}
