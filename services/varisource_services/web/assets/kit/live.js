import { fill } from "./dom.js";
import { notice } from "./widgets.js";

const PAUSE_MS = 250;

// Keeps `element` up to date with what is typed: one request at a time, and only the last is shown.
export function live(view, element, load, show, onfail) {
  let [wanted, running] = [0, false];
  return async function update() {
    wanted += 1;
    if (running) return;
    running = true;
    element.setAttribute("aria-busy", "true");
    for (let done; done !== wanted && !view.signal.aborted; ) {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      done = wanted;
      try {
        const found = await load();
        if (done === wanted) await show(found);
      } catch (error) {
        if (done !== wanted || view.signal.aborted) continue;
        fill(element, notice("bad", error.message));
        onfail?.(error);
      }
    }
    element.removeAttribute("aria-busy");
    running = false;
  };
}
