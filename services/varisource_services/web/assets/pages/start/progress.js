// How far a stream is on its way to a first model.
import { h } from "../../kit/dom.js";
import { confirmChange } from "../../kit/edits.js";
import { count, counted, percent } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { button, card, notice } from "../../kit/widgets.js";
import { changeSettings, FEWEST_PARTS } from "./streams.js";

const link = (label, href, classes = "") => h(`a.button.${classes}`, { href }, label);

export const jobProgress = ({ state, progress, step }) => [
  h("progress", { max: 1, value: progress, "aria-label": "Progress" }),
  h("small", state === "queued" ? "Waiting for a trainer. If this lasts, another job is ahead of it, or no trainer is running." : [percent(progress), step].filter(Boolean).join(" · ")),
];

function collecting(view, stream) {
  const { name, scans, baseline_parts } = stream;
  const send = (base) => changeSettings(view, name, { baseline_parts: scans }, base);
  const trainNow = () => confirmChange(stream, { title: `Train on ${counted(scans, "scan")} now?`, label: "Train now", send },
    h("p", "They become the baseline. A small one gives a provisional model, which you can replace when more parts have come."),
  );
  return card(
    { title: "Collecting the baseline", about: "The first model trains by itself when the baseline is complete. Send good parts from the line, or import a file.", actions: scans >= FEWEST_PARTS && view.may("engineer") && button("Train now", trainNow) },
    h("progress", { max: baseline_parts, value: scans, "aria-label": "Baseline" }),
    h("small", `${count(scans)} of ${counted(baseline_parts, "scan")}`),
  );
}

export function firstModelCard(view, stream) {
  const { name, training } = stream;
  if (stream.state === "archived") {
    return card({ title: "This stream is archived", about: "It takes no scans and trains no model until it is brought back.", actions: link("Settings", links.settings(name)) });
  }
  if (stream.part_number_tag) {
    const about = `Each value of the tag ${stream.part_number_tag} collects its own baseline of ${counted(stream.baseline_parts, "scan")}, and then trains by itself.`;
    return card({ title: "A model for each part number", about, actions: link("See the part numbers", links.partNumbers(name), "primary") });
  }
  if (stream.active_model) {
    const about = `${counted(stream.scored, "scan")} scored.${stream.provisional ? " It is provisional: its baseline was small or unstable." : ""}`;
    return card({ title: "The model is ready", about, actions: [link("Review it", links.models(name)), link("Charts", links.stream(name)), link("See the sources", links.sources(name), "primary")] });
  }
  if (!training) return collecting(view, stream);
  const actions = [link("Settings", links.settings(name)), link("Choose a baseline", links.models(name, { train: 1 }))];
  if (training.state === "cancelled") return card({ title: "Training was cancelled", about: "The scans wait. Train a model and promote it, or change the baseline's size to start afresh.", actions });
  if (training.state === "failed") return card({ title: "Training failed", about: "It is tried again as parts arrive.", actions }, notice("bad", training.error));
  return card({ title: "Training the first model", about: "It goes on if you leave this page." }, training.error && notice("warn", `The last try failed: ${training.error}`), jobProgress(training));
}
