// What steers a model's sources, and changing that. Each change trains a candidate on the same baseline.
import { fill, h } from "../../kit/dom.js";
import { capital, number } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { ask, badge, button, card, field, notice, select } from "../../kit/widgets.js";
import { likeTraining } from "../models/review.js";
import { movementInWords, titleOf } from "../shapes/common.js";
import { jobProgress } from "../start/progress.js";
import { isOpen } from "../stream/progress.js";

const KINDS = [["shift", "Shift: it moves along x"], ["height", "Height: it grows"], ["width", "Width: it widens"], ["level", "Level: it is raised as it is"], ["tilt", "Tilt of the whole curve"], ["bow", "Bow of the whole curve"]];
const OF_THE_WHOLE = ["tilt", "bow"];

const same = (a, b) => a.toLowerCase() === b.toLowerCase();

function movementFields(curves) {
  const channel = select({ name: "channel", onchange: adapt }, curves.map(({ name = "" }) => [name, name]));
  const kind = select({ name: "kind", onchange: adapt }, KINDS);
  const ends = ["from", "to"].map((name) => h("input", { name, type: "number", step: "any" }));
  const stretch = h(".stack.tight");
  function adapt() {
    const { x, x_unit: unit } = curves[channel.selectedIndex];
    for (const [at, end] of ends.entries()) Object.assign(end, { placeholder: number(x.at(-at)), disabled: OF_THE_WHOLE.includes(kind.value) });
    const labels = ["From", "To"].map((label) => (unit ? `${label} (${unit})` : label));
    fill(stretch, h(".row.fields", ends.map((end, at) => field(labels[at], end))), h("small", "The stretch of x that holds the feature. Leave both empty for the whole curve."));
  }
  function value({ from, to }) {
    const { x } = curves[channel.selectedIndex];
    return { kind: kind.value, channel: channel.value, between: from || to ? [Number(from || x[0]), Number(to || x.at(-1))] : null };
  }
  adapt();
  return { element: [field("Movement", kind), channel.value !== "" && field("Channel", channel), stretch], value };
}

export function pinsOf({ view, stream, model, canvas }) {
  const mayChange = view.mayChange(stream) && stream.scans > 0;
  const uploaded = !model.first_sequence;
  const outcome = `A candidate is trained on ${uploaded ? "the latest scans, since this model was uploaded" : "this model's baseline"}. Nothing changes until you promote it.`;
  // Naming one tag ends the model's own choosing, so those that it has chosen are kept.
  const tags = model.causes ?? model.sources.flatMap(({ steering }) => steering?.tag ?? []);
  const status = h(".stack.tight", { hidden: true });
  let job;

  async function train(change) {
    const request = { ...likeTraining(model), ...(uploaded && { baseline: { latest: stream.baseline_parts } }), ...change };
    follow(await view.api.post(view.route("/jobs"), request));
  }
  function follow(now) {
    job = now;
    view.remember({ job: isOpen(job) ? job.id : null });
    if (job.state === "done") location.hash = links.sources(stream.name, { model: job.model });
    else fill(status, isOpen(job) ? [h("b", "Training the candidate"), jobProgress(job)] : notice("bad", `No candidate was trained. ${job.error ?? "The job was cancelled."}`)).hidden = false;
  }
  const asking = (title, submit, ...fields) => ask({ title, label: "Train a candidate", submit }, fields, h("p.quiet", outcome));
  const changing = (label, title, change) => mayChange && button(label, () => asking(title, () => train(change)), "small");

  async function pinToTag() {
    const free = (await view.api.get(view.route("/tags"))).items.filter(({ name, distinct }) => distinct > 1 && !tags.some((tag) => same(tag, name)));
    if (!free.length) throw new Error("The latest scans have no other tag that varies. Send the line's settings as tags.");
    const which = field("Tag", select({ name: "tag" }, free.map(({ name }) => [name, name])), "One source is made to follow it, if the scans show it at all.");
    await asking("Pin a source to a tag", ({ tag }) => train({ causes: [...tags, tag] }), which);
  }
  function pinToMovement() {
    const { element, value } = movementFields(canvas.curves);
    return asking("Pin a source to a movement", (values) => train({ movements: [...model.movements, value(values)] }), element);
  }

  const row = (title, state, words, action) => h("li", h(".what", h(".row", h("b", title), state), h("p.quiet", words)), action && h(".course", action));
  function tagRow(tag) {
    const source = model.sources.find(({ steering }) => steering && same(steering.tag, tag));
    const remove = changing("Remove", `Stop following ${tag}?`, { causes: tags.filter((each) => each !== tag) });
    if (!source) return row(tag, badge("steers nothing", "warn"), "The model's notes say why.", remove);
    return row(titleOf(source), model.causes ? badge("pinned", "info") : badge("chosen by the model"), source.steering_words, remove);
  }
  function movementRow(movement) {
    const words = movementInWords(movement);
    const source = model.sources.find(({ pinned_to: pin }) => pin && movementInWords(pin) === words);
    const remove = changing("Remove", `Remove the pin to ${words}?`, { movements: model.movements.filter((each) => each !== movement) });
    return row(source ? titleOf(source) : capital(words), badge("pinned", "info"), source?.steering_words, remove);
  }

  const rows = [...tags.map(tagRow), ...model.movements.map(movementRow)];
  const actions = mayChange && [
    model.causes && button("Let the model choose tags", () => asking("Let the model choose the tags?", () => train({ causes: null }))),
    button("Pin to a tag", pinToTag),
    canvas.curves && !model.recipe.reindex && button("Pin to a movement", pinToMovement),
  ];
  const about = rows.length ? null : "Nothing: the scans alone have shaped them.";
  return {
    element: (mayChange || rows.length > 0) && card({ title: "What steers the sources", about, actions }, status, rows.length > 0 && h("ul.alarms", rows)),
    async start() {
      const update = async (id) => follow(await view.api.get(view.route(`/jobs/${encodeURIComponent(id)}`)));
      view.every(1, () => job && isOpen(job) && update(job.id));
      if (view.query.has("job")) await update(view.query.get("job"));
    },
  };
}
