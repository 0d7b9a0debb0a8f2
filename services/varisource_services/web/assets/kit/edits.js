// Changes that rest on what the person saw. Each is sent with a `base`, the query that names the stream's
// revision at that moment, and the service refuses it if someone else has changed the same thing since.
import { path } from "./api.js";
import { fill, h } from "./dom.js";
import { ask, button, modal, notice } from "./widgets.js";

const isStale = (error) => error.code === "stale";

function tell(refusal) {
  const title = "Changed in the meantime";
  const dialog = modal(title, h(".stack", h("h2", title), notice("bad", refusal.message), h(".row", button("Close", () => dialog.close(), "primary"))));
  return new Promise((resolve) => dialog.addEventListener("close", resolve));
}

// For a button that acts at once. Afterwards the page is out of date, whether it was done or refused.
export async function change({ revision }, send) {
  await send({ based_on: revision }).catch((error) => (isStale(error) ? tell(error) : Promise.reject(error)));
  return true;
}

// For a form, which stays after a refusal. `showPresent` then gets the stream, and the next try rests on that.
export function sender(view, { name, revision }, showPresent) {
  return async (send) => {
    try {
      return await send({ based_on: revision });
    } catch (error) {
      const now = isStale(error) && (await view.api.get(path`streams/${name}`).catch(() => null));
      if (now) {
        await showPresent(now);
        revision = now.revision;
      }
      throw error;
    }
  };
}

// As `ask`, for a question with nothing to type. A refusal ends it, since its words no longer hold.
export async function confirmChange({ revision }, { send, ...dialog }, ...content) {
  let refusal;
  const submit = () => send({ based_on: revision }).catch((error) => (isStale(error) ? (refusal = error) : Promise.reject(error)));
  const done = await ask({ ...dialog, submit }, content);
  if (refusal) await tell(refusal);
  return done;
}

// As `ask`, with `submit(values, base)`. After a refusal, `present(stream)` says how things stand now.
// It gives true if the page is out of date.
export async function askToChange(view, stream, { submit, present, ...dialog }, ...content) {
  const state = h("div", { hidden: true });
  const send = sender(view, stream, async (now) => (fill(state, notice("info", await present(now))).hidden = false));
  const done = await ask({ ...dialog, submit: (values) => send((base) => submit(values, base)) }, content, state);
  return done || !state.hidden;
}
