// What an engineer does to a line. Each gives true if the page is then out of date.
import { path } from "../../kit/api.js";
import { h } from "../../kit/dom.js";
import { askToChange, change, confirmChange } from "../../kit/edits.js";
import { count, counted, number, sentenceCase } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { ask, field, select, toast } from "../../kit/widgets.js";

const EVENTS = ["tool_change", "recalibration", "changeover", "maintenance", "material_change", "other"];

export const logEvent = (view, stream) =>
  ask(
    {
      title: "Log an event",
      label: "Log event",
      async submit({ kind, note, at }) {
        await view.api.post(path`streams/${stream.name}/events`, { kind, note, at: at || null });
        toast("The event is logged.");
      },
    },
    h("p.quiet", "It shows on the charts, and becomes a suspect for a change that begins just then."),
    field("What happened", select({ name: "kind" }, EVENTS.map((kind) => [kind, sentenceCase(kind)]))),
    field("Note", h("input", { name: "note", maxlength: 1000, autocomplete: "off" })),
    field("When", h("input", { name: "at", type: "datetime-local", max: "9998-12-31T23:59" }), `In ${stream.time_zone}. Leave it empty for now.`),
  );

export const removeEvent = (view, stream, event) =>
  confirmChange(stream,
    { title: "Remove this event?", label: "Remove event", danger: true, send: (base) => view.api.delete(path`streams/${stream.name}/events/${event.id}`, base) },
    h("p", [sentenceCase(event.kind), event.note].filter(Boolean).join(": ")),
    h("p.quiet", "The audit log keeps what it said."),
  );

export const pause = (view, stream) =>
  confirmChange(stream,
    { title: `Pause ${stream.name}?`, label: "Pause stream", send: (base) => view.api.post(path`streams/${stream.name}/pause`, undefined, base) },
    h("p", "Scans are still stored and scored, but nothing raises an alarm until the stream is resumed."),
  );

export const resume = (view, stream) => change(stream, (base) => view.api.post(path`streams/${stream.name}/resume`, undefined, base));

async function limitsInForce(view, { name }) {
  const { items: [{ model, origin }] } = await view.api.get(path`streams/${name}/limits`, { limit: 1 });
  const limits = origin ? `limits that ${origin.taken_by} took from ${counted(origin.parts, "part")}` : "its own limits";
  return `Model ${model} is now active, with ${limits}. Yours would replace them.`;
}

export function outcomeOf({ limits, origin }) {
  const alarms = origin.accepted_alarms.map((id) => `alarm ${id}`);
  return [
    `New limits, from ${counted(origin.parts, "part")}, apply from the next part on, and aim to flag ${number(100 * limits.flag_rate)}% of good parts.`,
    ...limits.accepted,
    alarms.length ? `Ended as accepted: ${alarms.join(", ")}.` : "No alarm ended: none is open for a change that most of these parts have.",
  ];
}

// `tell` gets the reply: the new period, or the job that retrains.
export const takeLimits = (view, stream, { first, last }, tell) =>
  askToChange(view, stream,
    {
      title: "Take new limits",
      label: "Take limits",
      present: () => limitsInForce(view, stream),
      async submit({ reason, unflagged }, base) {
        const baseline = { first_sequence: first, last_sequence: last, exclude: { flagged: Boolean(unflagged) } };
        const taken = await view.api.post(path`streams/${stream.name}/limits`, { baseline, reason }, base);
        toast(taken.job ? "A new model is being trained on these parts." : "The new limits are in use.");
        tell(taken);
      },
    },
    h("p", `Scans ${count(first)} to ${count(last)} become the picture of a good process, and the alarms for their change end as accepted. If the model no longer describes them, a new one is trained and put to use.`),
    h("p.quiet", "Do this after a deliberate change, never to quiet an alarm whose cause is unknown. The flag rate and the tags to accept are the stream's ", h("a", { href: links.settings(stream.name) }, "settings"), "."),
    field("Reason", h("textarea", { name: "reason", required: true, maxlength: 2000, rows: 2 })),
    field("Leave out the parts that are flagged now", h("input", { name: "unflagged", type: "checkbox" })),
  );
