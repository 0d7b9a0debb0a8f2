// Every stream at a glance, with what needs attention first.
import { h, refresh } from "../kit/dom.js";
import { counted } from "../kit/format.js";
import { links } from "../kit/links.js";
import { empty, field, heading, notice, toast } from "../kit/widgets.js";
import { CALM, MOST_REJECTIONS, stationTile, tile, worstOf } from "./plant/tiles.js";

const straysOf = (waiting) =>
  waiting > 0 && notice("warn",
    `${waiting < MOST_REJECTIONS ? counted(waiting, "message") : "1,000 or more messages"} came for no stream that exists, and could not be stored. `,
    h("a", { href: links.rejections({ stream: "*" }) }, "See the rejections"),
  );

function overview(view, streams) {
  if (!streams.length && !view.may("engineer")) return empty("No streams yet", "Once an engineer has set up a line, it shows here, live.");
  if (!streams.length) {
    const advice = "Drop in a file of scans from one measuring station. varisource learns how the parts vary, and from then on tells you when that changes, and why.";
    return empty("Watch your first line", advice, h("a.button.primary", { href: links.start() }, "Create a stream"));
  }
  const membersOf = ({ name }) => streams.filter((stream) => (stream.station ?? stream.name) === name);
  const tileOf = (stream) => (stream.part_number_tag || membersOf(stream).length > 1 ? stationTile(stream, membersOf(stream)) : tile(stream));
  const ranked = streams.filter(({ name, station }) => (station ?? name) === name).map((stream) => [worstOf(membersOf(stream))[0], stream]);
  ranked.sort(([a, one], [b, other]) => a - b || one.name.localeCompare(other.name));
  const group = (title, test) => {
    const members = ranked.filter(([rank]) => test(rank));
    return members.length > 0 && h("section.stack.tight", h("h2", title, " ", h("span.quiet", members.length)), h(".tiles", members.map(([, stream]) => tileOf(stream))));
  };
  const urgent = group("Needs attention", (rank) => rank < CALM);
  return [urgent || notice("good", "No alarm is open, and no stream needs attention."), group(urgent ? "Other streams" : "Streams", (rank) => rank >= CALM)];
}

export default async function (view) {
  const body = h(".stack");
  let asked = 0;
  async function update() {
    const own = ++asked;
    const query = { limit: 100, state: view.query.has("archived") ? ["running", "paused", "archived"] : null };
    const { items, next, stray_rejections } = await view.api.get("plant", query);
    const streams = [...items, ...(await view.api.all("plant", query, next))];
    if (own === asked) refresh(body, straysOf(stray_rejections), overview(view, streams));
  }
  function onchange({ target }) {
    view.remember({ archived: target.checked ? 1 : null });
    return update().catch((error) => toast(error.message, "bad"));
  }
  await update();
  const archived = field("Show archived streams", h("input", { type: "checkbox", checked: view.query.has("archived"), onchange }));
  view.show(heading("Plant", { about: "Every stream, live.", actions: archived }), body);
  view.every(3, update);
}
