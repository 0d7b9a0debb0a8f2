// A file, how it was read, and the options that correct that.
import { fill, h } from "../../kit/dom.js";
import { count, counted, percent, sentenceCase } from "../../kit/format.js";
import { live } from "../../kit/live.js";
import { plot } from "../../kit/view.js";
import { button, card, facts, field, select } from "../../kit/widgets.js";
import READ_OPTIONS from "../../read-options.js";
import { dropZone } from "./files.js";

function control({ name, choices, step, placeholder }) {
  if (choices.length) return select({ name }, [["", "As found"], ...choices]);
  return h("input", step ? { name, type: "number", min: 0, step } : { name, placeholder, autocomplete: "off" });
}

// The readers' messages name the command line's options, so each field shows its own.
function optionsForm(oninput) {
  const option = (each) => field(each.label, control(each), each.flags || `--${each.name.replaceAll("_", "-")}`);
  const grid = (forSurfaces) => h(".grid", READ_OPTIONS.filter((each) => each.forSurfaces === forSurfaces).map(option));
  return h("form.stack.tight", { oninput, onsubmit: (event) => event.preventDefault() },
    h("h3", "Tables"), grid(false),
    h("h3", "Depth images, clouds and height maps"), grid(true),
  );
}

// `channel` is one of the file's, or for plain profiles the file itself.
function someCurves(curves, { has_positions, unit, x_unit = "" }) {
  const figures = curves.map((curve) => Figures.curve({ ...curve, units: { x: has_positions ? x_unit : "samples", z: unit } }));
  return { data: figures.map(({ data: [trace] }) => ({ ...trace, opacity: 0.5, hoverinfo: "x+y" })), layout: figures[0].layout };
}

// A few scans from across the file, a channel at a time.
function curvesFigure(view, found) {
  const [drawn, caption] = [plot("Some of the file's profiles"), h("small")];
  const choice = select({ onchange: () => draw() }, found.channels.map(({ name }, at) => [at, name]));
  function draw() {
    const channel = found.channels[choice.value];
    const curves = found.curves.filter((each) => each.channel === (channel?.name ?? ""));
    fill(caption, `${counted(curves.length, "scan")} from across the file`);
    return view.draw(drawn, someCurves(curves, channel ?? found));
  }
  return { element: h("figure", found.channels.length > 0 && field("Channel shown", choice), drawn, h("figcaption", caption)), draw };
}

function summary(found, figure, zoneName) {
  const written = (time) => time.replace(/T(.{8})(\.\d+)?(.*)/, (_, clock, __, offset) => ` ${clock} ${offset.replace("Z", "UTC")}`).trim();
  const times = [found.first_time && `${written(found.first_time)} to ${written(found.last_time)}`, found.undated > 0 && `${counted(found.undated, "scan")} with no time`];
  const some = (examples, all) => examples.join(", ") + (all > examples.length ? `, … (${count(all)} in all)` : "");
  const pairs = [
    ["Part ids", some(found.first_part_ids, found.parts)],
    ["Times", times.filter(Boolean).join("; ")],
    ...(found.zoneless ? [["Time zone", ["Times that name none are read in ", zoneName]]] : []),
    ...found.tags.map((tag) => [`Tag ${tag.name}`, some(tag.examples, tag.values)]),
  ];
  return h(".columns",
    h(".stack",
      facts([
        ["Kind", sentenceCase(found.kind)],
        ["Parts", count(found.parts)],
        found.scans > found.parts && ["Scans", count(found.scans)],
        found.channels.length > 0 && ["Channels", count(found.channels.length)],
        ["Points in each", [...new Set([found.fewest_points, found.most_points])].map(count).join(" to ")],
        ["No reading", percent(found.missing)],
      ]),
      h("dl.pairs", pairs.map(([name, value]) => [h("dt", name), h("dd", value)])),
      figure && notes(found),
    ),
    figure ? figure.element : notes(found),
  );
}

const notes = (found) => h("div", h("h3", "Understood as"), h("ul.notes", found.notes.map((note) => h(note.startsWith(" ") ? "li.within" : "li", note))));

// `onread` gets { upload, options, found } whenever the file is understood, and null whenever not.
// `zoneName` is that of the stream: text, or an element that follows the choice of it.
export function fileCard(view, title, zoneName, onread) {
  const [element, result] = [h("div"), h(".live", { "aria-live": "polite" })];
  const options = optionsForm(() => read());
  const details = h("details", h("summary", "Reading options"), options);
  let upload = null;

  async function load() {
    const file = { upload, options: Object.fromEntries(new FormData(options)) };
    return upload && { ...file, found: await upload.post("files/reading", file.options, view.signal) };
  }
  async function show(file) {
    if (!file || file.upload !== upload) return;
    const figure = file.found.curves.length > 0 && curvesFigure(view, file.found);
    fill(result, summary(file.found, figure, zoneName));
    onread(file);
    if (figure) await figure.draw();
  }
  function pointOut({ message }) {
    details.open = true;
    const flags = message.match(/--[a-z-]+/g) ?? [];
    const named = flags.flatMap((flag) => [...options.querySelectorAll(".field")].filter((each) => each.lastChild.textContent.split(", ").includes(flag)));
    named.forEach((each) => each.classList.add("asked"));
    if (!options.contains(document.activeElement)) named[0]?.control.focus();
  }
  const update = live(view, result, load, show, pointOut);
  function read() {
    options.querySelectorAll(".asked").forEach((each) => each.classList.remove("asked"));
    onread(null);
    update();
  }

  const zone = dropZone(view, (chosen) => {
    upload = chosen;
    options.reset();
    details.open = false;
    fill(result, h("p.quiet", "Reading…"));
    const another = button("Choose another file", () => {
      clear();
      zone.querySelector("button").focus();
    });
    fill(element, card({ title: "How it was read", about: upload.label, actions: another }, result, details));
    read();
  });
  function clear() {
    upload = null;
    fill(element, card({ title }, zone));
    onread(null);
  }
  fill(element, card({ title }, zone));
  return { element, clear };
}
