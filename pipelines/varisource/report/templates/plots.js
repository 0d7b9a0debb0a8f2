const CONFIG = { responsive: true, displayModeBar: false };
const figures = new Map();
for (const plot of document.querySelectorAll(".plot")) {
  const figure = JSON.parse(plot.firstElementChild.textContent);
  figures.set(plot, figure);
  if (!figure.modes) Plotly.newPlot(plot, figure.data, figure.layout, CONFIG);
}
