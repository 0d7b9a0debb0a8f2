// The charts of a stream that has a model, with their controls.
import { path } from "../../kit/api.js";
import { h, refresh, renew } from "../../kit/dom.js";
import { counted } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { linkPoints, plot } from "../../kit/view.js";
import { badge, button, card, notice } from "../../kit/widgets.js";
import { FEWEST_PARTS } from "../start/streams.js";
import { removeEvent, takeLimits } from "./actions.js";
import { NO_SPAN, controls, isFollowing } from "./choices.js";
import { spanBetween } from "./figure.js";
import { flaggedParts, timeline } from "./lists.js";
import { spanFields } from "./picker.js";
import { picture } from "./pictures.js";

const SLOW_MILLISECONDS = 2000;
const REST = 4; // times as long as the last picture took, so that a long span can't hog anything

export class Charts {
  #view; #tags = []; #shown = {}; #selection = null; #drag = "zoom";
  #asked = 0; #restUntil = 0; #drawnFor = null; #held = false; #listening = false; #barFor = null;
  #chart = plot("Each source and the residual, part by part, with limits, alarms and events", "series");
  #bar = h(".unboxed");
  #state = h(".row.apart");
  #modes = h(".row.beside");
  #notes = h(".stack.tight");
  #uses = h(".row.apart");
  #lists = h(".columns");
  #span = spanFields(() => this.stream.scans, (span) => this.#mark(span));

  // `changed` is called once something has been done to the stream, and `tell` with what came of new limits.
  constructor(view, changed, tell) {
    this.#view = view;
    Object.assign(this, { changed, tell });
    const foot = h(".row.fields.chart-foot", this.#modes, this.#span.fields, this.#uses);
    this.element = h(".stack", card({}, h(".row.fields.chart-bar", this.#bar, this.#state), this.#chart, this.#notes, foot), this.#lists);
    // A redraw in the middle of a drag would end it.
    this.#chart.addEventListener("pointerdown", () => (this.#held = true));
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, () => (this.#held = false), { signal: view.signal });
  }

  // `alarms` are those that the page tells of above. A span with an end is not read again for new parts.
  async follow(stream, alarms, atOnce) {
    Object.assign(this, { stream, alarms });
    const news = alarms.map(({ id, state, sentence, ended_sequence }) => [id, state, sentence, ended_sequence]);
    const now = [isFollowing(this.#view.query) && stream.scans, stream.revision, news].join();
    if (!atOnce && (now === this.#drawnFor || this.#held || performance.now() < this.#restUntil)) return;
    if (atOnce || !this.#tags.length) this.#tags = (await this.#view.api.get(path`streams/${stream.name}/tags`)).items;
    await this.#load();
    this.#drawnFor = now;
  }

  async #change(changes) {
    this.#view.remember(changes, { step: true });
    this.#chart.style.opacity = 0.5;
    await this.#load().catch((error) => this.#view.signal.aborted || this.#show({ problem: error.message }));
  }

  async #load() {
    const [own, began, { stream }] = [++this.#asked, performance.now(), this];
    const refused = (error) => {
      if (error.status !== 422 && error.status !== 400) throw error;
      return { problem: error.message };
    };
    const patience = () => own === this.#asked && refresh(this.#state, h("span.quiet", { role: "status" }, "Reading… The first look at a long span takes a while."));
    const slow = setTimeout(patience, SLOW_MILLISECONDS);
    const shown = await picture(this.#view, stream, this.#tags).catch(refused).finally(() => clearTimeout(slow));
    if (own !== this.#asked) return;
    await this.#show({ ...shown, drawnFrom: stream });
    this.#restUntil = performance.now() + REST * (performance.now() - began);
  }

  async #show(shown) {
    const [view, { stream }, { series, lack, problem, notes = [] }] = [this.#view, this, shown];
    this.#shown = shown;
    const statistics = series?.statistics.filter(({ values }) => values.some(Number.isFinite)) ?? [];
    const barFor = JSON.stringify([String(view.query), this.#tags.map(({ name }) => name), statistics.map(({ statistic, name }) => [statistic, name])]);
    if (barFor !== this.#barFor) this.#renewBar(statistics);
    this.#barFor = barFor;
    refresh(this.#notes, problem && notice("warn", problem), lack && notice("info", lack), notes.length > 0 && h("small", notes.join(" ")));
    const remove = this.#mayChange && (async (event) => (await removeEvent(view, stream, event)) && this.changed());
    refresh(this.#lists, series?.scans > 0 && [timeline(stream, series, this.alarms, remove), flaggedParts(stream, series, view.query)]);
    await this.#draw();
  }

  // `refresh` compares markup, which doesn't hold a select's value.
  #renewBar(statistics) {
    renew(this.#bar, controls({ query: this.#view.query, zone: this.stream.time_zone, tags: this.#tags, statistics, change: (changes) => this.#change(changes) }));
  }

  get #mayChange() {
    return this.#view.mayChange(this.stream);
  }

  async #draw() {
    const [chart, { figure, height }] = [this.#chart, this.#shown];
    this.#showState();
    this.#showUses();
    chart.hidden = !figure;
    if (!figure) return;
    Object.assign(chart.style, { height: `${height}px`, opacity: 1 });
    await this.#view.draw(chart, (width) => figure({ selection: this.#selection, drag: this.#drag, width }));
    if (!this.#listening && chart.on) this.#listen(chart);
  }

  #listen(chart) {
    this.#listening = true;
    const { name } = this.stream;
    linkPoints(chart, ({ x }) => Number.isInteger(x) && links.part(name, x));
    chart.on("plotly_clickannotation", ({ annotation }) => annotation.name && location.assign(links.alarm(name, annotation.name)));
    chart.on("plotly_selected", (event) => event?.range && this.#select(spanBetween(event.range.x, this.stream.scans)));
    chart.on("plotly_doubleclick", () => this.#change(NO_SPAN));
    chart.on("plotly_relayout", (event) => "xaxis.range[0]" in event && this.#zoom(spanBetween(chart.layout.xaxis.range, this.stream.scans)));
  }

  #zoom(span) {
    return span ? this.#change({ ...NO_SPAN, ...span }) : this.#draw();
  }

  #select(span) {
    this.#span.show(span);
    return this.#mark(span);
  }

  #mark(span) {
    this.#selection = span;
    return this.#draw();
  }

  #showState() {
    const mode = (drag, label) => {
      const made = button(label, () => ((this.#drag = drag), this.#draw()), "small");
      made.setAttribute("aria-pressed", this.#drag === drag);
      return made;
    };
    const wider = () => {
      const { first_sequence: first, last_sequence: last } = this.#shown.series;
      const reach = Math.max(last - first, 10);
      return this.#zoom(spanBetween([first - reach, last + reach], this.stream.scans));
    };
    refresh(this.#state,
      isFollowing(this.#view.query)
        ? this.stream.state !== "archived" && h("span.following", badge("Live", "good"))
        : [this.#shown.series && button("Zoom out", wider), button("Back to live", () => this.#change(NO_SPAN), "primary")],
    );
    refresh(this.#modes, h("small", "Drag to"), mode("zoom", "Zoom"), mode("select", "Select"));
  }

  #showUses() {
    const [view, { stream }, span] = [this.#view, this, this.#selection];
    if (!span) return refresh(this.#uses, h("span.quiet.beside", "Click a point to open the part.", this.#mayChange && " Select a span to take new limits or train on it."));
    const size = span.last - span.first + 1;
    const limits = async () => {
      if (!(await takeLimits(view, this.#shown.drawnFrom ?? stream, this.#selection, this.tell))) return;
      await this.#select(null);
      await this.changed();
    };
    refresh(this.#uses,
      h("span.quiet", counted(size, "scan"), this.#mayChange && size < FEWEST_PARTS && `; limits and models need ${FEWEST_PARTS}`),
      size === 1 ? h("a.button", { href: links.part(stream.name, span.first) }, "Open the part") : button("Zoom to span", () => this.#zoom(this.#selection)),
      this.#mayChange && size >= FEWEST_PARTS && [button("Take new limits…", limits), h("a.button", { href: links.models(stream.name, span) }, "Train on span")],
      button("Clear", () => this.#select(null)),
    );
  }
}
