// The shape at the sliders, at once. Sources act on each other, so their moves don't add up: the
// sweeps only bridge the way from the last exact shape, until the next one has come.
import { known } from "../../kit/format.js";

// A curve that ends early goes on at its last height, so that any two frames can be compared.
function continued(frame) {
  let last = frame.find(known) ?? 0;
  return frame.map((value) => (last = value ?? last));
}

function along({ coordinates, frames }, coordinate) {
  const next = coordinates.findIndex((each) => each >= coordinate);
  const upper = next < 0 ? coordinates.length - 1 : Math.max(next, 1);
  const share = (coordinate - coordinates[upper - 1]) / (coordinates[upper] - coordinates[upper - 1]);
  return frames[upper - 1].map((value, at) => value + share * (frames[upper][at] - value));
}

export class Motion {
  #sweeps;
  #anchor;

  constructor(sweeps, typical) {
    this.#sweeps = sweeps.map(({ coordinates, frames }) => ({ coordinates, frames: frames.map(continued) }));
    this.settle(sweeps.map(() => 0), typical);
  }

  // `position` has a coordinate for each sweep, and `shape` is the exact one there.
  settle(position, shape) {
    this.#anchor = { position, shape };
  }

  isExactAt(position) {
    return position.every((coordinate, n) => coordinate === this.#anchor.position[n]);
  }

  shapeAt(position) {
    return this.#sweeps.reduce((shape, sweep, n) => {
      if (position[n] === this.#anchor.position[n]) return shape;
      const [from, to] = [along(sweep, this.#anchor.position[n]), along(sweep, position[n])];
      return shape.map((value, at) => (value === null ? null : value + to[at] - from[at]));
    }, this.#anchor.shape);
  }
}
