// Messages that were not stored as scans: why, their bytes, and a second try.
import { path, urlOf } from "../kit/api.js";
import { h, refresh } from "../kit/dom.js";
import { count, counted, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { choose, newest, pager } from "../kit/paging.js";
import { ask, badge, button, card, empty, field, heading, modal, select, table, toast } from "../kit/widgets.js";
import { allStreams } from "./start/streams.js";

const STRAY = "*"; // every name that no stream has
const CAUSES = {
  malformed: "Malformed",
  conflict: "Conflict",
  mismatch: "Mismatch",
  unknown_stream: "Unknown stream",
  blob: "Missing blob",
  archived: "Archived stream",
  internal: "Internal fault",
};

async function replay(view, stream, request) {
  const { stored, duplicate, rejected } = await view.api.post(path`streams/${stream}/rejections/replay`, request);
  toast(`Replayed: ${count(stored)} stored, ${count(duplicate)} there already, ${count(rejected)} still rejected.`, rejected ? "bad" : "");
  view.reload();
}

// `request` names the rejections. With `choice`, a box swaps it for a wider one.
function replayInto(view, streams, request, choice) {
  const open = [...streams.values()].filter(({ state }) => state !== "archived").map((stream) => [stream.name, stream.name]);
  const submit = ({ stream, all }) => replay(view, stream, all ? choice.request : request);
  return ask({ title: "Replay into a stream", label: "Replay", submit },
    field("Stream", select({ name: "stream", required: true }, [["", "Choose…"], ...open])),
    choice && field(choice.label, h("input", { name: "all", type: "checkbox" })),
  );
}

function dismiss(view, what, request) {
  async function submit() {
    const { dismissed } = await view.api.post("rejections/dismiss", request);
    toast(`${counted(dismissed, "rejection")} dismissed.`);
    view.reload();
  }
  return ask({ title: `Dismiss ${what}?`, label: "Dismiss", danger: true, submit }, h("p", "A dismissed message is deleted for good, and can't be replayed."));
}

function actionsOn(view, streams, { id, stream: name, cause }) {
  const known = streams.get(name);
  const others = !known && { label: name ? `Also all others that came as ${name}` : "Also all others that name no stream", request: { filed_under: name } };
  return [
    known && known.state !== "archived" && button("Replay", () => replay(view, name, { ids: [id] }), "small"),
    streams.size > 0 && button("Replay into…", () => replayInto(view, streams, { filed_under: name, ids: [id] }, others), "small"),
    button("Dismiss", () => dismiss(view, `rejection ${id}`, { ids: [id] }), "small"),
    !known && name && cause === "unknown_stream" && h("a", { href: links.start({ empty: 1, name }) }, "Create it"),
  ];
}

function showMessage({ id, message, payload, size, origin }) {
  const dialog = modal(`Rejection ${id}`, h(".stack",
    h("h2", `Rejection ${id}`),
    h("p", message),
    h("pre.wrapped", payload),
    h("small", `The start of ${counted(size, "byte")}, which came over ${origin.startsWith("kafka") ? "Kafka" : "HTTP"}.`),
    h(".row", h("a.button", { href: urlOf(`rejections/${id}/payload`), download: true }, "Download it whole"), button("Close", () => dialog.close(), "primary")),
  ));
}

function rejectionRow(view, streams, rejection) {
  const { stream, part_id, sequence, stored_in: home } = rejection;
  const known = streams.get(stream);
  const zone = known?.time_zone ?? "UTC";
  return [
    [when(rejection.received_at, zone), h("br"), h("small", zone)],
    h(".breaks", known ? h("a", { href: links.stream(stream) }, stream) : stream || h("span.quiet", "No stream"), h("br"), h("small", part_id)),
    h(".breaks", badge(CAUSES[rejection.cause], sequence ? "" : "warn"), " ", rejection.message),
    h(".row.actions",
      button("Message", () => showMessage(rejection), "small"),
      sequence ? streams.has(home) && h("a", { href: links.part(home, sequence) }, home === stream ? "Open the part" : `Open the part in ${home}`) : view.may("engineer") && actionsOn(view, streams, rejection),
    ),
  ];
}

function lossesCard(losses) {
  const lost = ({ expected_offset, resumed_offset }) => (resumed_offset > expected_offset ? counted(resumed_offset - expected_offset, "message") : "An unknown number");
  return card({ title: "Lost in Kafka", about: "These were deleted before any worker read them. Send the scans of that time again, and lengthen the topic's retention." },
    table(["Noticed (UTC)", "Topic", "Partition", "Lost", "Offsets"], losses.map((loss) =>
      [when(loss.noticed_at, "UTC"), loss.topic, loss.partition, badge(lost(loss), "bad"), `${count(loss.expected_offset)} to ${count(loss.resumed_offset)}`],
    )),
  );
}

export default async function (view) {
  const [name, cause, open] = [view.query.get("stream"), view.query.get("cause"), view.query.get("open") !== "false"];
  const streams = new Map((await allStreams(view)).map((stream) => [stream.name, stream]));
  const stray = name === STRAY;
  const list = h(".stack");

  // On those that this page and the older ones list, and none that came since.
  function actionsOnAll({ items: [latest] }) {
    const request = { cause, until_id: latest.id };
    const all = view.query.has("cursor") ? "these and older" : "all";
    return [
      streams.has(name) && streams.get(name).state !== "archived" && button(`Replay ${all}`, () => replay(view, name, request), "primary"),
      stray && streams.size > 0 && button(`Replay ${all} into…`, () => replayInto(view, streams, { ...request, filed_under: STRAY }), "primary"),
      button(`Dismiss ${all}`, () => dismiss(view, `${all} rejections that match these choices`, { ...request, filed_under: name })),
    ];
  }

  async function update() {
    const asked = name && !stray ? newest(view, path`streams/${name}/rejections`, { cause, open }) : newest(view, "rejections", { cause, open, stray });
    const [page, losses] = await Promise.all([asked, view.api.get("losses", { order: "newest", limit: 20 })]);
    const actions = view.may("engineer") && open && page.items.length > 0 && actionsOnAll(page);
    const about = open ? "Mend the cause, then replay. A replayed scan is charted as it arrives, and can raise an alarm." : "These have been stored as scans since. They are listed until they are 30 days old.";
    refresh(list,
      page.items.length
        ? card({ title: open ? "Open" : "Stored since", about, actions }, table(["Received", "Stream and part", "Cause", ""], page.items.map((each) => rejectionRow(view, streams, each))), pager(view, page))
        : empty(open ? "No open rejections" : "None have been stored since", name || cause ? "None match these choices. A scan with a misspelt stream may be under “No such stream”." : "A message that can't be stored as a scan is kept here, with its cause."),
      losses.items.length > 0 && lossesCard(losses.items),
    );
  }
  const filter = (label, key, options) => field(label, select({ name: key, value: view.query.get(key) ?? "", onchange: ({ target }) => choose(view, { [key]: target.value }) }, options));
  await update();
  view.show(
    heading("Rejections", { about: "Messages that could not be stored as scans. Each is kept byte for byte." }),
    h(".row.fields",
      filter("Stream", "stream", [["", "All streams"], [STRAY, "No such stream"], ...[...new Set([...streams.keys(), !stray && name].filter(Boolean))].map((each) => [each, each])]),
      filter("Cause", "cause", [["", "Any cause"], ...Object.entries(CAUSES)]),
      filter("State", "open", [["", "Open"], ["false", "Stored since"]]),
    ),
    list,
  );
  view.every(5, update);
}
