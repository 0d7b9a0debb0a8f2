const figures = new Map();
for (const plot of document.querySelectorAll(".plot")) {
  const figure = JSON.parse(plot.firstElementChild.textContent);
  figures.set(plot, figure);
  Plotly.newPlot(plot, figure.data, figure.layout, { responsive: true, displayModeBar: false });
}

for (const source of document.querySelectorAll(".source")) {
  const [plot, button, slider, caption] = source.querySelectorAll(".shape, button, input, output");
  const { data, shapes, captions } = figures.get(plot);
  let timer = null;
  let direction = 1;

  const show = () => {
    Plotly.restyle(plot, { y: [shapes[slider.value]] }, data.length - 1);
    caption.textContent = captions[slider.value];
    slider.setAttribute("aria-valuetext", caption.textContent);
  };
  const advance = () => {
    if (slider.value === slider.max) direction = -1;
    if (slider.value === slider.min) direction = 1;
    slider.stepUp(direction);
    show();
  };
  const play = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(advance, 60) : null;
    button.textContent = playing ? "Pause" : "Play";
  };

  button.addEventListener("click", () => play(timer === null));
  slider.addEventListener("input", () => {
    play(false);
    show();
  });
  show();
}
