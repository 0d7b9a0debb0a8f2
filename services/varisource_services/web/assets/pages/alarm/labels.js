// The words for an alarm's kind and state.
import { badge } from "../../kit/widgets.js";

export const KINDS = {
  shift: "Shift",
  drift: "Drift",
  scatter: "More scatter",
  residual: "New shape",
  unscored: "Scans not scored",
  dropouts: "Dropouts",
  untagged: "Tag missing",
  silence: "Silence",
};
export const TONES = { open: "bad", acknowledged: "warn", closed: "" };

export const stateOf = ({ state }) => badge(state, TONES[state]);

export function courseOf({ state, kind, accepted, ended_at: ended }) {
  if (accepted) return badge("accepted as normal", "good");
  if (ended) return badge(kind === "silence" ? "scans resumed" : "back to normal", "good");
  return state !== "closed" && badge("still going on");
}
