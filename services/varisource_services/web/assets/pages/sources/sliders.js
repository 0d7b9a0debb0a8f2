// A slider for each source, in standard deviations of the baseline, with its move in words.
import { coalesced } from "../../kit/coalesced.js";
import { fill, h } from "../../kit/dom.js";
import { capital, percent, sigmas } from "../../kit/format.js";
import { badge, button, card, toast } from "../../kit/widgets.js";
import { coordinatesOf } from "../shapes/common.js";

const STEP = 0.05;
const FURTHEST = 30;
const STABLE_ENOUGH = 0.95;
const SWING_MS = 5000;
const TYPICAL = "As the typical part";

export function stabilityOf({ stability, confused_with: rival }) {
  if (rival) return badge(`can't be told from source ${rival}`, "warn");
  if (stability === null) return null;
  return stability < STABLE_ENOUGH ? badge("uncertain", "warn") : badge("stable", "good");
}

function sharesOf({ sources, unexplained }) {
  const piece = (classes, share, label, title) => h(`span.${classes}`, { style: `flex-grow: ${share}`, title: `${title}: ${percent(share)}` }, share > 0.04 && label);
  return h(".shares",
    h(".row", h("small", "The variation, by source"), h("small", `${percent(unexplained)} unexplained`)),
    h(".pieces", { "aria-hidden": true }, sources.map(({ number, share }) => piece("", share, number, `Source ${number}`)), piece("rest", unexplained, null, "Unexplained")),
  );
}

export function slidersOf({ view, model, canvas }, stage) {
  const rows = model.sources.map(rowOf);
  let playing = null;
  let swinging, noting, failure;

  // It spans the baseline, and further only to reach a position in the address.
  function rowOf(source) {
    const asked = Math.max(-FURTHEST, Math.min(Number(view.query.get(`s${source.number}`)) || 0, FURTHEST));
    const span = source.span.map((end) => end / source.sigma);
    const [min, max] = [Math.floor(Math.min(span[0], asked, 0) / STEP), Math.ceil(Math.max(span[1], asked, 0) / STEP)].map((steps) => (steps * STEP).toFixed(2));
    const label = `Source ${source.number}`;
    const row = { source, span, worded: 0, amount: h("output"), words: h("p.words", TYPICAL), drivers: h("span") };
    const oninput = () => {
      if (playing === row) play(null);
      update();
    };
    row.slider = h("input", { type: "range", min, max, step: STEP, value: asked.toFixed(2), "aria-label": label, oninput });
    row.player = h("button.play", { type: "button", title: "Play", "aria-label": `Play ${label.toLowerCase()}`, "aria-pressed": false, onclick: () => play(playing === row ? null : row) });
    row.element = h(".source",
      h(".title", h("span.number", source.number), h("h3", source.name), h("span.share", { title: "Its share of the baseline's variation" }, percent(source.share))),
      h(".mover", row.player, h(".track", { style: `--typical: ${-min / (max - min)}` }, row.slider), row.amount),
      row.words,
      h(".row.about", stabilityOf(source), row.drivers),
    );
    return row;
  }

  const valueOf = (row) => Number(row.slider.value);
  const coordinateOf = (row) => valueOf(row) * row.source.sigma;

  function say(row, value, words, warning) {
    row.worded = value;
    fill(row.words, words, warning);
    row.slider.setAttribute("aria-valuetext", `${sigmas(valueOf(row))}: ${words}`);
  }

  const reword = coalesced(async () => {
    const stale = rows.filter((row) => row.worded !== valueOf(row)).map((row) => [row, valueOf(row)]);
    if (!stale.length) return;
    const moves = await canvas.moves(coordinatesOf(stale.map(([row]) => [row.source.number, coordinateOf(row)])));
    for (const [row, value] of stale) {
      const words = capital(moves.find((move) => move.source === row.source.number)?.words ?? TYPICAL);
      const beyond = value < row.span[0] - STEP || value > row.span[1] + STEP;
      say(row, value, words, beyond && [" ", badge("beyond the baseline: a guess", "warn")]);
    }
  });

  // A browser allows only so many changes of the address in a row.
  function remember() {
    clearTimeout(noting);
    noting = setTimeout(() => view.remember(Object.fromEntries(rows.map((row) => [`s${row.source.number}`, valueOf(row) || null]))), 250);
  }

  async function update() {
    for (const row of rows) {
      fill(row.amount, valueOf(row) ? sigmas(valueOf(row)) : "0σ");
      const [zero, thumb] = [0, valueOf(row)].map((value) => (value - row.slider.min) / (row.slider.max - row.slider.min));
      row.slider.style.cssText = `--from: ${Math.min(zero, thumb)}; --to: ${Math.max(zero, thumb)}`;
    }
    remember();
    try {
      await Promise.all([stage.moveTo(rows.map(coordinateOf)), reword()]);
      failure = null;
    } catch (error) {
      for (const row of rows.filter((each) => each.worded !== valueOf(each))) say(row, NaN, "The words for this move could not be fetched");
      if (view.signal.aborted || failure === error.message) return;
      failure = error.message;
      toast(`The shape is only an estimate. ${failure}`, "bad");
    }
  }

  // One source swings between its ends, from where it stands, while the others stay.
  function play(row) {
    cancelAnimationFrame(swinging);
    playing = row;
    for (const each of rows) each.player.setAttribute("aria-pressed", each === row);
    if (!row) return;
    const [middle, half] = [(row.span[0] + row.span[1]) / 2, (row.span[1] - row.span[0]) / 2];
    const phase = Math.asin(Math.max(-1, Math.min((valueOf(row) - middle) / half, 1)));
    const began = performance.now();
    swinging = requestAnimationFrame(function advance() {
      if (view.signal.aborted) return;
      const before = row.slider.value;
      row.slider.value = middle + half * Math.sin(phase + (2 * Math.PI * (performance.now() - began)) / SWING_MS);
      if (row.slider.value !== before) update();
      swinging = requestAnimationFrame(advance);
    });
  }

  function reset() {
    play(null);
    for (const row of rows) row.slider.value = 0;
    stage.rescale();
    update();
  }

  view.every(1, () => failure && update());
  return {
    element: card({ title: "Sources", about: "They all act on the one shape.", actions: button("Reset", reset) }, h(".sources", rows.map((row) => row.element)), sharesOf(model)),
    start: update,
    showDrivers(found) {
      for (const row of rows) {
        const clear = found.sources.find(({ number }) => number === row.source.number).drivers.filter((driver) => driver.clear);
        const named = clear.slice(0, 3).map((driver, at) => [at > 0 && ", ", h("b", driver.tag), ` (${percent(driver.share)})`]);
        fill(row.drivers, clear.length ? ["Driven by ", named] : found.parts > 0 && "No tag drives it");
      }
    },
  };
}
