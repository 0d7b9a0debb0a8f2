// What a page is given. All that it starts through this stops when the page is left.
import { apiFor, path, withQuery } from "./api.js";
import { fill, h } from "./dom.js";

const DOUBLE_CLICK_MS = 400;
const PLOT_CONFIG = { displayModeBar: false, scrollZoom: false, showTips: false, doubleClickDelay: DOUBLE_CLICK_MS };
const RANKS = ["viewer", "engineer", "admin"];

export class View {
  #leaving = new AbortController();
  #plots = new Map();
  #sizes = new ResizeObserver((entries) => {
    for (const { target } of entries) if (target.layout && target.offsetParent) this.#resize(target);
  });

  constructor(holder, params, query) {
    Object.assign(this, { holder, params, query });
    this.root = h(".stack", h("p.quiet", { role: "status" }, "Loading…"));
    this.signal = this.#leaving.signal;
    this.api = apiFor(this.signal);
  }

  may(role) {
    return RANKS.indexOf(this.holder.role) >= RANKS.indexOf(role);
  }

  mayChange(stream) {
    return this.may("engineer") && stream.state !== "archived";
  }

  // In the API, under the stream that the address names.
  route(rest = "") {
    return path`streams/${this.params.stream}` + rest;
  }

  show(...content) {
    fill(this.root, content);
  }

  // Keeps a choice in the address, without drawing the page again. Null drops a name.
  // With `step`, the browser's Back undoes it.
  remember(changes, { step = false } = {}) {
    if (this.signal.aborted) return;
    const kept = Object.fromEntries([...this.query.keys()].map((name) => [name, this.query.getAll(name)]));
    const address = withQuery(location.hash.split("?")[0] || "#/", { ...kept, ...changes });
    this.query = new URLSearchParams(address.split("?")[1]);
    history[step && address !== location.hash ? "pushState" : "replaceState"](null, "", address);
  }

  reload() {
    if (!this.signal.aborted) dispatchEvent(new Event("hashchange"));
  }

  // Repeats `update` while the page can be seen. A failure leaves the last good picture, and says so.
  async every(seconds, update) {
    const banner = document.getElementById("offline");
    while (!this.signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
      if (document.hidden || this.signal.aborted) continue;
      try {
        await update();
        banner.hidden = true;
      } catch (error) {
        if (!this.signal.aborted) fill(banner, `This page is not up to date. ${error.message}`).hidden = false;
      }
    }
  }

  // Draws one of `Figures` into an element that is on the page. A figure that depends on its width
  // is given as a function of that.
  async draw(element, figure) {
    if (this.signal.aborted) return;
    for (const gone of [...this.#plots.keys()].filter((plot) => !plot.isConnected)) this.#release(gone);
    const width = element.clientWidth;
    const { data, layout } = typeof figure === "function" ? figure(width) : figure;
    if (layout.height) element.style.height = `${layout.height}px`;
    const font = { ...layout.font, family: getComputedStyle(document.body).fontFamily };
    await Plotly.react(element, data, { ...layout, font, ...(typeof figure === "function" && { width }) }, PLOT_CONFIG);
    if (!this.#plots.has(element)) this.#sizes.observe(element);
    this.#plots.set(element, figure);
  }

  leave() {
    this.#leaving.abort();
    for (const plot of this.#plots.keys()) this.#release(plot);
  }

  #resize(plot) {
    const figure = this.#plots.get(plot);
    if (typeof figure !== "function") Figures.refit(plot);
    else if (plot.layout.width !== plot.clientWidth) this.draw(plot, figure);
  }

  // A browser allows only a few WebGL contexts, and frees none by itself.
  #release(plot) {
    this.#sizes.unobserve(plot);
    this.#plots.delete(plot);
    Plotly.purge(plot);
  }
}

// `label` says what it shows, for those who can't see it.
export const plot = (label, classes = "") => h(`.plot.${classes}`, { role: "img", "aria-label": label });

// Call it after a drawing. A click on a point leads to `addressOf(point)`, unless it is half of a double click.
export function linkPoints(element, addressOf) {
  let opening;
  element.removeAllListeners?.("plotly_click");
  element.on?.("plotly_click", ({ points: [point], event }) => {
    const address = addressOf(point);
    if (address && !(event.detail > 1)) opening = setTimeout(() => element.isConnected && location.assign(address), DOUBLE_CLICK_MS);
  });
  element.onpointerdown = () => clearTimeout(opening);
}
