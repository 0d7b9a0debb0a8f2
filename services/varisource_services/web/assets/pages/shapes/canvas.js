// How one model's shapes are fetched and drawn, whether they are profiles or surfaces.
import { call } from "../../kit/api.js";
import { known } from "../../kit/format.js";
import { minus, reachOf, unitsOf } from "./common.js";

export const valuesOf = (shape) => shape.z ?? shape.deviation;

export async function canvasOf(view, model) {
  const ask = (rest, coordinates, query) => call("POST", view.route(rest), { body: { coordinates }, query, signal: view.signal });
  const decode = (coordinates) => ask("/decode", coordinates, { model: model.id });
  const [shape, drawing] = await Promise.all([decode([]), model.kind === "surface" && view.api.get(view.route(`/models/${model.id}/drawing`))]);
  const typical = valuesOf(shape);
  const canvas = {
    typical,
    drawing,
    unit: shape.unit,
    profile: !drawing && { x: shape.x, typical, units: unitsOf(shape) },
    decode: async (coordinates) => valuesOf(await decode(coordinates)),
    moves: async (coordinates) => (await ask(`/models/${model.id}/moves`, coordinates)).items,
    map: (values, title, more) => map(drawing, values, title, more),

    // Each shape against the typical part, all on one scale.
    beside(shapes, name) {
      if (!drawing) {
        const heights = [typical, ...shapes].flat().filter(known).sort((a, b) => a - b);
        return shapes.map((each) => Figures.movedProfile({ ...canvas.profile, shape: each, name, range: [heights[0], heights.at(-1)] }));
      }
      const changes = shapes.map((each) => minus(each, typical));
      const reach = Math.max(...changes.map((each) => reachOf(each)));
      return changes.map((each) => canvas.map(each, "against the typical part", { reach }));
    },
  };
  return canvas;
}

// A value for each of the model's samples, over the part. `spot` is a place in space, to be ringed.
function map({ plan, mesh, unit }, values, title, { reach = reachOf(values), spot } = {}) {
  const image = (read) => plan.samples.map((row) => row.map(read));
  const dropouts = values.includes(null) && image((sample) => Number(sample >= 0 && values[sample] === null));
  const distances = spot && mesh.kept.map((_, at) => Math.hypot(...mesh.points.map((axis, n) => axis[at] - spot[n])));
  const nearest = distances?.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0);
  const ringed = spot && mesh.places.map((axis) => axis[nearest]);
  return Figures.surfaceMap({ ...plan, values: image((sample) => values[sample] ?? null), dropouts, reach, spot: ringed, title, unit });
}
