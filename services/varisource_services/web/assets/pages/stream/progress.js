// Where a stream with no model stands.
import { h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";

export const isOpen = (job) => ["queued", "running"].includes(job?.state);

export function phaseOf({ training, scans, baseline_parts, state }) {
  if (state === "archived") return { title: "No model", words: "It was archived before a model was trained." };
  if (training?.error && training.state !== "running") return { title: "Training failed", tone: "bad", words: training.error };
  if (training?.state === "running") return { title: "Training", tone: "info", words: training.step || "Starting", share: training.progress };
  if (training?.state === "queued") return { title: "Waiting to train", tone: "info", words: "The baseline is complete, and waits for a trainer.", share: 0 };
  if (training?.state === "cancelled") return { title: "Training cancelled", tone: "warn", words: "The stream has no model yet." };
  if (!scans) return { title: "No scans yet", words: `It trains by itself once it has ${count(baseline_parts)} parts.`, share: 0 };
  return { title: "Collecting", tone: "info", words: `${count(scans)} of ${count(baseline_parts)} parts for the baseline`, share: Math.min(scans / baseline_parts, 1) };
}

export const progressOf = ({ title, words, share }) =>
  h(".stack.tight", h("p", words), share != null && h("progress", { max: 1, value: share, "aria-label": title }));
