// Draws a source on the surface that all sources share. See surface_figures.py for the data.
const ARRAYS = { f4: Float32Array, i1: Int8Array, i2: Int16Array, u2: Uint16Array };
const unpack = ({ dtype, bdata }) =>
  new ARRAYS[dtype](Uint8Array.from(atob(bdata), (char) => char.charCodeAt(0)).buffer);

function surfaceDrawer(plot, figure, geometry) {
  const [points, normals, [i, j, k]] = ["points", "normals", "faces"].map((name) => geometry[name].map(unpack));
  const modes = figure.modes.map(unpack);
  const scene = figure.layout.scene;
  let framedFor = null;

  const deviation = (frame) =>
    points[0].map((_, at) => modes.reduce((sum, mode, n) => sum + figure.weights[frame][n] * mode[at], 0));
  const moved = (by, factor) =>
    points.map((values, axis) => values.map((value, at) => value + (factor * by[at] * normals[axis][at]) / 127));

  // The box holds both ends of the slider, and a unit is as long on every axis.
  const fitBox = (factor) => {
    const ends = [0, figure.weights.length - 1].map((frame) => moved(deviation(frame), factor));
    const ranges = points.map((values, axis) => {
      const all = [...values, ...ends[0][axis], ...ends[1][axis]];
      return [all.reduce((a, b) => Math.min(a, b)), all.reduce((a, b) => Math.max(a, b))];
    });
    const size = Math.max(...ranges.map(([low, high]) => high - low));
    const spans = ranges.map(([low, high]) => high - low + 0.04 * size);
    scene.aspectratio = {};
    ["x", "y", "z"].forEach((name, axis) => {
      scene[`${name}axis`].range = [ranges[axis][0] - 0.02 * size, ranges[axis][1] + 0.02 * size];
      scene[`${name}axis`].nticks = Math.max(3, Math.round((7 * spans[axis]) / size));
      scene.aspectratio[name] = (1.55 * spans[axis]) / Math.hypot(...spans);
    });
    framedFor = factor;
  };

  return (frame, factor) => {
    if (factor !== framedFor) fitBox(factor);
    const intensity = deviation(frame);
    const [x, y, z] = moved(intensity, factor);
    const mesh = { ...figure.data[0], x, y, z, i, j, k, intensity };
    return Plotly.react(plot, [mesh], figure.layout, { ...CONFIG, scrollZoom: false });
  };
}
