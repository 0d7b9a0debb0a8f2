// A plot holds its data, and the name of the function in figures.js that draws it.
const CONFIG = { displayModeBar: false, scrollZoom: false };
// oxlint-disable no-unused-vars -- the page's own script, which follows, uses them
const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

// A figure of channels is laid out for its width, and sets its own height.
const fitted = new Map();
const widths = new ResizeObserver((entries) => {
  for (const { target } of entries.filter((each) => each.target.offsetParent)) {
    if (!fitted.has(target)) Figures.refit(target);
    else if (target.layout.width !== target.clientWidth) draw(target, fitted.get(target));
  }
});

function draw(plot, figure) {
  let made = Figures[figure.kind](figure);
  fitted.delete(plot);
  if (typeof made === "function") {
    made = made(plot.clientWidth);
    plot.style.height = `${made.layout.height}px`;
    fitted.set(plot, figure);
  }
  return Plotly.react(plot, made.data, made.layout, CONFIG).then(() => widths.observe(plot));
}
