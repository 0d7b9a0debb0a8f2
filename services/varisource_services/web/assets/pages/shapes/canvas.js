// How one model's shapes are fetched and drawn, whether they are profiles, channels or surfaces.
import { call } from "../../kit/api.js";
import { minus, reachOf, unitsOf } from "./common.js";

// Channels lie end to end.
export const valuesOf = (shape) => shape.z ?? shape.deviation ?? shape.channels.flatMap(({ z }) => z);

// A profile as one curve with no name, or each channel, with a way to `cut` its own from all the values.
export function curvesOf(shape, model) {
  let end = 0;
  return (shape.channels ?? [shape]).map((curve) => {
    const [start, stop] = [end, (end += curve.z.length)];
    const { noise = 1 } = model?.channels?.find(({ name }) => name === curve.name) ?? {};
    return { ...curve, noise, units: unitsOf(curve), cut: (values) => values.slice(start, stop) };
  });
}

// `panels` are those of `curvesOf`, with what the figure `each` needs. Channels that `words` name come first.
export const figureOf = (each, panels, words) => (panels[0].name ? Figures.channels({ each, panels, words }) : Figures[each](panels[0]));

export async function canvasOf(view, model) {
  const ask = (rest, coordinates, query) => call("POST", view.route(rest), { body: { coordinates }, query, signal: view.signal });
  const decode = (coordinates) => ask("/decode", coordinates, { model: model.id });
  const [shape, drawing] = await Promise.all([decode([]), model.kind === "surface" && view.api.get(view.route(`/models/${model.id}/drawing`))]);
  const typical = valuesOf(shape);
  const canvas = {
    typical,
    drawing,
    unit: shape.unit,
    curves: !drawing && curvesOf(shape, model).map((curve) => ({ ...curve, typical: curve.z })),
    decode: async (coordinates) => valuesOf(await decode(coordinates)),
    moves: async (coordinates) => (await ask(`/models/${model.id}/moves`, coordinates)).items,
    map: (values, title, more) => map(drawing, values, title, more),
    tolerance({ deviation, out, definition }) {
      const [marked, { plan, unit }] = [new Set(out), drawing];
      return Figures.toleranceMap({ ...onPlan(plan, deviation), out: imageOf(plan, (sample) => Number(marked.has(sample))), reach: reachOf(deviation), definition, unit });
    },

    // Each shape against the typical part, all on one scale. Of channels, each shows that of its source.
    beside(shapes, label, sources) {
      if (!drawing) {
        return shapes.map((each, at) => {
          const curve = canvas.curves.find((one) => one.name === sources[at].channel) ?? canvas.curves[0];
          const range = Figures.extent([typical, ...shapes].flatMap(curve.cut));
          return Figures.movedProfile({ ...curve, shape: curve.cut(each), label, range });
        });
      }
      const changes = shapes.map((each) => minus(each, typical));
      const reach = Math.max(...changes.map((each) => reachOf(each)));
      return changes.map((each) => canvas.map(each, "against the typical part", { reach }));
    },
  };
  return canvas;
}

const imageOf = (plan, read) => plan.samples.map((row) => row.map(read));
const onPlan = (plan, values) => ({ ...plan, values: imageOf(plan, (sample) => values[sample] ?? null) });

export function sharesOutMap({ plan, unit }, shares) {
  const percents = shares.map((share) => share && 100 * share);
  return Figures.sharesOutMap({ ...onPlan(plan, percents), reach: Figures.extent(percents)[1], unit });
}

// A value for each of the model's samples, over the part. `spot` is a place in space, to be ringed.
function map({ plan, mesh, unit }, values, title, { reach = reachOf(values), spot } = {}) {
  const dropouts = values.includes(null) && imageOf(plan, (sample) => Number(sample >= 0 && values[sample] === null));
  const distances = spot && mesh.kept.map((_, at) => Math.hypot(...mesh.points.map((axis, n) => axis[at] - spot[n])));
  const nearest = distances?.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0);
  const ringed = spot && mesh.places.map((axis) => axis[nearest]);
  return Figures.surfaceMap({ ...onPlan(plan, values), dropouts, reach, spot: ringed, title, unit });
}
