const shared = JSON.parse(document.getElementById("shared").textContent);
const flagged = new Set(shared.flagged);

// The file holds points as columns, a constant column as one value, and each part's label once.
function pointsOf({ sequence, ...columns }) {
  return sequence.map((number, at) => {
    const [part_id, measured_at] = shared.parts[number];
    const point = { sequence: number, part_id, measured_at, flag: flagged.has(number) };
    for (const [name, column] of Object.entries(columns)) point[name] = Array.isArray(column) ? column[at] : column;
    return point;
  });
}

function expanded(figure) {
  if (figure.points) return { ...figure, points: pointsOf(figure.points) };
  if (!figure.chart) return figure;
  const { points, traces, subgroup } = figure.chart;
  const chart = {
    ...figure.chart,
    points: points && pointsOf(points),
    traces: traces?.map((trace) => ({
      name: trace.name,
      points: pointsOf(trace.points).map((point) => ({
        ...point,
        first_sequence: point.sequence - subgroup + 1,
        broken: shared.rules.filter((_, bit) => (point.broken >> bit) & 1),
      })),
    })),
  };
  const own = (alarm) => (figure.alarm ? alarm.number === figure.alarm : alarm.statistics.includes(chart.statistic));
  const spans = shared.alarms.map((alarm) => ({ ...alarm, label: `alarm ${alarm.number}`, faint: !own(alarm) }));
  return { ...figure, chart, spans, events: shared.events };
}

const ARRAYS = { f4: Float32Array, i1: Int8Array, i2: Int16Array, u2: Uint16Array };
const unpack = ({ dtype, bdata }) => new ARRAYS[dtype](Uint8Array.from(atob(bdata), (char) => char.charCodeAt(0)).buffer);
const geometry = shared.geometry && {
  points: shared.geometry.points.map(unpack),
  normals: shared.geometry.normals.map((axis) => Float32Array.from(unpack(axis), (value) => value / 127)),
  faces: shared.geometry.faces.map(unpack),
};

function setUpChoice(choice) {
  const [menu, plot, caption] = ["select", ".plot", ".caption"].map((part) => choice.querySelector(part));
  const figures = dataOf(plot);
  const show = () => {
    const figure = figures[menu.selectedIndex];
    caption.textContent = figure.caption;
    draw(plot, expanded(figure));
  };
  menu.addEventListener("change", show);
  show();
}

function setUpMover(mover) {
  const [plot, button, slider, caption, exaggeration] = [".shape", "button", "input", "output", "select"].map((part) => mover.querySelector(part));
  const figure = dataOf(plot);
  if (geometry) Object.assign(figure, geometry, { modes: figure.modes.map(unpack) });
  let timer = null;
  let direction = 1;

  const show = () => {
    draw(plot, { ...figure, frame: Number(slider.value), exaggeration: Number(exaggeration?.value) });
    caption.textContent = figure.captions[slider.value];
    slider.setAttribute("aria-valuetext", caption.textContent);
  };
  // The next step is timed from the end of this one, so a slow machine is never swamped.
  const advance = () => {
    if (slider.value === slider.max) direction = -1;
    if (slider.value === slider.min) direction = 1;
    slider.stepUp(direction);
    show();
    timer = setTimeout(advance, 60);
  };
  const play = (playing) => {
    clearTimeout(timer);
    timer = playing ? setTimeout(advance) : null;
    button.textContent = playing ? "Pause" : "Play";
  };

  button.addEventListener("click", () => play(timer === null));
  slider.addEventListener("input", () => {
    play(false);
    show();
  });
  exaggeration?.addEventListener("change", show);
  show();
}

// One figure at a time from the top, so that the alarms can be read while the rest is drawn.
(async () => {
  for (const plot of document.querySelectorAll(".plot")) {
    await new Promise((resume) => setTimeout(resume));
    if (plot.matches(".chosen")) setUpChoice(plot.closest(".choice"));
    else if (plot.matches(".shape")) setUpMover(plot.closest(".mover"));
    else draw(plot, expanded(dataOf(plot)));
  }
  document.querySelector("main").setAttribute("aria-busy", "false");
})();
