// A plot holds its data, and the name of the function in figures.js that draws it.
const CONFIG = { responsive: true, displayModeBar: false, scrollZoom: false };
// oxlint-disable no-unused-vars -- the page's own script, which follows, uses them
const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);

function draw(plot, figure) {
  const { data, layout } = Figures[figure.kind](figure);
  return Plotly.react(plot, data, layout, CONFIG);
}
