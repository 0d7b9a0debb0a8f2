const geometry = JSON.parse(document.getElementById("geometry").textContent);

for (const source of document.querySelectorAll(".source")) {
  const [plot, button, slider, caption] = source.querySelectorAll(".shape, button, input, output");
  const exaggeration = source.querySelector("select");
  const figure = figures.get(plot);
  const draw = geometry
    ? surfaceDrawer(plot, figure, geometry)
    : (frame) => Plotly.restyle(plot, { y: [figure.shapes[frame]] }, figure.data.length - 1);
  let timer = null;
  let direction = 1;

  const show = () => {
    draw(Number(slider.value), Number(exaggeration?.value));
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
