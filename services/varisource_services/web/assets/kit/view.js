// What a page is given. All that it starts through this stops when the page is left.
import { apiFor, withQuery } from "./api.js";
import { fill, h } from "./dom.js";

const PLOT_CONFIG = { displayModeBar: false, scrollZoom: false, showTips: false };
const RANKS = ["viewer", "engineer", "admin"];

export class View {
  #leaving = new AbortController();
  #plots = new Set();
  #sizes = new ResizeObserver((entries) => {
    for (const { target } of entries) if (target.layout && target.offsetParent) Plotly.Plots.resize(target);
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

  show(...content) {
    fill(this.root, content);
  }

  // Keeps a choice in the address, without drawing the page again. Null drops a name.
  remember(changes) {
    if (this.signal.aborted) return;
    const kept = Object.fromEntries([...this.query.keys()].map((name) => [name, this.query.getAll(name)]));
    const address = withQuery(location.hash.split("?")[0] || "#/", { ...kept, ...changes });
    this.query = new URLSearchParams(address.split("?")[1]);
    history.replaceState(null, "", address);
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

  // Draws one of `Figures` into an element that is on the page.
  async draw(element, { data, layout }) {
    if (this.signal.aborted) return;
    for (const gone of [...this.#plots].filter((plot) => !plot.isConnected)) this.#release(gone);
    const font = { ...layout.font, family: getComputedStyle(document.body).fontFamily };
    await Plotly.react(element, data, { ...layout, font }, PLOT_CONFIG);
    if (!this.#plots.has(element)) this.#sizes.observe(element);
    this.#plots.add(element);
  }

  leave() {
    this.#leaving.abort();
    this.#plots.forEach((plot) => this.#release(plot));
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
