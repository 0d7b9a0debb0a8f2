// A version that has never judged the line has no parts to show, until it is asked to score some.
import { h } from "../../kit/dom.js";
import { percent } from "../../kit/format.js";
import { button, notice } from "../../kit/widgets.js";

const PARTS = { profile: 1000, surface: 200 };

export function offerToScore({ view, stream, model }) {
  const status = h("span", { role: "status" }, "This version has scored no part yet. Its scores are kept beside the others, and change nothing on the line.");

  async function score(pressed) {
    const { items } = await view.api.get(view.route("/parts"), { order: "newest", limit: PARTS[model.kind] });
    const { id } = await view.api.post(view.route("/jobs"), { kind: "rescoring", model: model.id, first_sequence: items.at(-1).sequence }, { based_on: stream.revision });
    pressed.remove();
    status.textContent = "Waiting for a trainer…";
    view.every(2, async () => {
      const job = await view.api.get(view.route(`/jobs/${id}`));
      if (job.state === "done") view.reload();
      else if (job.state === "running") status.textContent = `Scoring the latest parts: ${percent(job.progress)}`;
      else if (job.state !== "queued") status.textContent = `The scoring did not finish. ${job.error ?? "It was cancelled."}`;
    });
  }

  return notice("info", h(".heading", status, button("Score the latest parts", score)));
}
