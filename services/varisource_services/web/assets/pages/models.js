// A stream's model versions: training, comparing, promoting and going back.
import { fill, h, refresh } from "../kit/dom.js";
import { confirmChange } from "../kit/edits.js";
import { count, counted, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { ask, badge, button, card, field, heading, notice, table, toast } from "../kit/widgets.js";
import { reviewCard } from "./models/review.js";
import { showTraining } from "./models/training.js";
import { unexplained, versionCard } from "./models/version.js";
import { firstModelCard, jobProgress } from "./start/progress.js";
import { FEWEST_PARTS } from "./start/streams.js";
import { isOpen } from "./stream/progress.js";

// As the service decides it: a return to earlier limits undoes the periods between.
function modelBefore(periods) {
  const trail = [];
  for (const period of periods.toSorted((a, b) => a.id - b.id)) {
    const earlier = trail.findIndex(({ limits_id }) => limits_id === period.limits_id);
    if (earlier >= 0) trail.length = earlier;
    trail.push(period);
  }
  return trail.findLast(({ model }) => model !== trail.at(-1).model)?.model;
}

function versionsCard(stream, versions, chosen, choose) {
  const row = (version) => [
    h("button.small", { type: "button", "aria-pressed": version === chosen, onclick: () => choose(version.id) }, `Model ${version.id}`),
    h(".row", version.active && badge("Active", "good"), version.provisional && badge("Provisional", "warn")),
    [when(version.created_at, stream.time_zone), h("br"), h("small", version.origin === "first_model" ? "automatically" : `${version.origin === "upload" ? "uploaded " : ""}by ${version.created_by}`)],
    version.method,
    [counted(version.baseline_parts, "scan"), version.first_sequence && [h("br"), h("small", `${count(version.first_sequence)} to ${count(version.last_sequence)}`)]],
    count(version.sources.length),
    unexplained(version),
  ];
  return card({ title: "Versions" }, table(["Version", "State", "Made", "Method", "Baseline", "Sources", "Unexplained"], versions.map(row)));
}

function jobCard(job, cancel) {
  const title = { first_model: "Training the first model", training: `Training on ${counted(job.scans, "scan")}`, new_limits: `Training for new limits on ${counted(job.scans, "scan")}`, rescoring: `Re-scoring ${counted(job.scans, "scan")} with model ${job.model}` }[job.kind];
  if (job.state === "failed") return notice("bad", h("strong", `${title} failed. `), job.error);
  return card({ title, about: `Asked for by ${job.requested_by}${job.reason ? `, to be put to use when it is done: ${job.reason}` : ""}`, actions: cancel && button("Cancel", () => cancel(job)) }, jobProgress(job));
}

export default async function (view) {
  const route = view.route();
  const [top, work, trainer, listing] = [h("div"), h(".stack"), h("div", { hidden: true }), h(".stack")];
  // Buttons outlive a redrawing, so `stream` stays one object, which is always what the page shows.
  const stream = {};
  let [jobs, versions, previous, known] = [[], [], null, null];
  const mayChange = () => view.mayChange(stream);

  async function update(changed = false) {
    const awaited = jobs.filter(isOpen).map(({ id }) => id);
    const [now, { items }] = await Promise.all([view.api.get(route), view.api.get(`${route}/jobs`, { order: "newest", limit: 30 })]);
    jobs = items;
    for (const job of jobs.filter(({ id, state }) => state === "done" && awaited.includes(id))) {
      toast(job.kind === "rescoring" ? "The re-scoring is done." : `Model ${job.model} is trained${job.reason ? ", and in use" : ""}.`);
      if (job.request?.kind === "training") view.remember({ model: job.model });
    }
    const state = JSON.stringify([now.revision, jobs.map(({ id, state: own }) => [id, own])]);
    if (changed || state !== known) {
      const [all, periods] = await Promise.all([view.api.all(`${route}/models`, { order: "newest" }), now.active_model ? view.api.all(`${route}/limits`) : []]);
      [versions, previous, known] = [all, modelBefore(periods), state];
    }
    Object.assign(stream, now);
    draw();
  }

  function onqueued(job) {
    jobs.unshift(job);
    closeTrainer();
    scrollTo(0, 0);
    return update();
  }
  function closeTrainer() {
    view.remember({ train: null, first: null, last: null, only: null, without: null });
    fill(trainer).hidden = true;
  }
  function openTrainer() {
    view.remember({ train: 1 });
    return showTraining(view, trainer, stream, { like: versions.find(({ active }) => active) ?? stream, onqueued, onclose: closeTrainer });
  }
  async function cancel(job) {
    await view.api.post(`${route}/jobs/${job.id}/cancel`);
    await update();
  }
  async function rollBack() {
    const send = (base) => view.api.post(`${route}/rollback`, undefined, base);
    if (!(await confirmChange(stream, { title: `Go back to model ${previous}?`, label: "Roll back", send }, h("p", "It becomes active again, with the limits that it had, in a new chart period. If a specification on a source was set for another model, no part passes until you confirm it.")))) return;
    view.remember({ model: null });
    await update(true);
  }
  async function upload() {
    const submit = async ({ file }) => view.remember({ model: (await view.api.post(`${route}/models`, file)).id });
    const file = field("Model file", h("input", { name: "file", type: "file", required: true }), "Written by varisource fit, or downloaded from a stream. It waits to be promoted.");
    if (await ask({ title: "Upload a model", label: "Upload", submit }, file)) await update(true);
  }
  function choose(model) {
    view.remember({ model });
    draw();
    listing.scrollIntoView({ block: "nearest" });
  }

  function draw() {
    const actions = mayChange() && [
      !stream.active_model && h("a.button", { href: links.start({ stream: stream.name }) }, "Import a file"),
      previous && button(`Roll back to model ${previous}`, rollBack),
      button("Upload a model", upload),
      stream.scans >= FEWEST_PARTS && button("Train a new model", openTrainer, "primary"),
    ];
    refresh(top, heading("Models", { about: "The active model scores every new part. Any other waits until a person promotes it.", actions }));

    const shown = jobs.filter((job, at) => isOpen(job) || (at === 0 && job.state === "failed" && job.kind !== "first_model"));
    const waiting = stream.state === "archived" || !(stream.active_model || shown.some(({ kind }) => kind === "first_model"));
    refresh(work, waiting && firstModelCard(view, stream), shown.map((job) => jobCard(job, mayChange() && cancel))).hidden = !work.firstChild;

    const active = versions.find((version) => version.active);
    const chosen = versions.find(({ id }) => id === Number(view.query.get("model"))) ?? active ?? versions[0];
    // Left alone between changes, so that what the reader has unfolded stays so.
    const drawn = JSON.stringify([versions, chosen?.id, stream.state, stream.scans > 0]);
    if (listing.drawn === drawn) return;
    listing.drawn = drawn;
    refresh(listing, chosen && [
      versionCard(view, stream, chosen, active, mayChange() && (() => update(true))),
      reviewCard(view, stream, chosen, mayChange() && onqueued),
      versionsCard(stream, versions, chosen, choose),
    ]);
  }

  await update();
  view.show(top, work, trainer, listing);
  view.every(2, update);
  if (mayChange() && stream.scans >= FEWEST_PARTS && ["train", "first", "last"].some((name) => view.query.has(name))) await openTrainer();
}
