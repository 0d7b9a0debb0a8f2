// From a file, or from nothing, to a new stream.
import { fill, h, refresh } from "../../kit/dom.js";
import { count, counted } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { button, card, field, form, heading, notice, select } from "../../kit/widgets.js";
import { historyField, importFile } from "./importing.js";
import { fileCard } from "./reading.js";
import { recipeCard } from "./recipe.js";
import { baselineInput, changeSettings, FEWEST_PARTS, nameInput, zoneSelect } from "./streams.js";

const USUAL_BASELINE = 1000;
const SOUND_BASELINE = 200;

const nameFrom = (file) => file.replace(/(\.\w+)?(\.gz)?$/i, "").normalize("NFD").replace(/\p{M}/gu, "").replace(/[^\w.-]+/g, "-").replace(/^[_.-]+|-+$/g, "").slice(0, 64);

function baselineAdvice({ scans: all, rejected, first_time: dated }, baseline) {
  const scans = all - rejected;
  if (scans < FEWEST_PARTS) {
    return notice("warn", `A model needs at least ${FEWEST_PARTS} scans, and this has ${count(scans)}${rejected ? " that can be stored" : ""}. They are kept, and training waits until the line or more files complete the baseline.`);
  }
  if (scans < baseline) return notice("warn", `Training waits for ${count(baseline - scans)} more scans than this file has.`);
  const rest = scans > baseline ? `, and scores the other ${count(scans - baseline)} against them` : "";
  const small = baseline < SOUND_BASELINE ? " With so few, the sources and limits are rough; train again when there are more." : "";
  return h("p.quiet", `The model learns from the ${dated ? "oldest" : "first"} ${counted(baseline, "scan")}${rest}. They should be good parts.${small}`);
}

function stationAdvice({ tags }, name) {
  const tag = tags.find((each) => each.name === name);
  if (!tag) return notice("warn", `The file has no tag ${name}, so its scans would be rejected.`);
  return h("p.quiet", `The file has ${counted(tag.values, "part number")}. Each learns from its own first scans, once it has as many as the baseline size.`);
}

const rejectionAdvice = ({ scans, rejected, problems }) =>
  notice("warn", h("p", h("strong", `${count(rejected)} of the ${counted(scans, "scan")} will be rejected.`)), problems.map((problem) => h("p", problem)));

// `oncreated` gets the stream's name, and a notice of the import if there was one.
export function creating(view, oncreated) {
  let [file, withoutFile, created] = [null, view.query.has("empty"), null];
  const controls = {
    name: nameInput({ value: view.query.get("name") }),
    kind: select({ name: "kind" }, [["profile", "Profiles"], ["surface", "Surfaces"]]),
    unit: h("input", { name: "unit", maxlength: 32, placeholder: "Such as mm" }),
    x_unit: h("input", { name: "x_unit", maxlength: 32, placeholder: "Such as s" }),
    time_zone: zoneSelect(Intl.DateTimeFormat().resolvedOptions().timeZone),
    baseline: baselineInput(USUAL_BASELINE),
    tag: h("input", { name: "part_number_tag", maxlength: 128, placeholder: "None", autocomplete: "off", list: "file-tags" }),
  };
  const typed = new Set(controls.name.value ? [controls.name] : []);
  const [zoneName, advice, progress, history] = [h("span"), h("div"), h(".stack.tight", { hidden: true }), historyField(false)];
  const problems = h("div", { hidden: true });
  const fileTags = h("datalist", { id: "file-tags" });
  const units = () => ({ unit: controls.unit.value.trim(), x_unit: (controls.kind.value === "profile" && controls.x_unit.value.trim()) || null });
  const recipe = recipeCard(view, () => ({ file, units: units() }));

  async function submit(values) {
    const [name, chosen] = [controls.name.value, file];
    const settings = { kind: controls.kind.value, ...units(), time_zone: controls.time_zone.value, baseline_parts: Number(controls.baseline.value), part_number_tag: controls.tag.value.trim() || null, recipe: recipe.value() };
    // After an import that failed, the stream is this page's own, and may have been of the other kind.
    const base = { based_on: name === created?.name ? created.revision : 0 };
    created = await changeSettings(view, name, { ...settings, recipe: { surface: null, ...settings.recipe } }, base).catch((error) => {
      if (error.code !== "stale") throw error;
      controls.name.focus();
      throw new Error(`There is a stream ${name} already. Choose another name, or add the file to it from its settings.`);
    });
    await oncreated(name, chosen && (await importFile({ name, ...settings }, chosen, values.history, progress)));
  }

  const fields = h(".grid", { oninput: ({ target }) => { typed.add(target); follow(![controls.name, controls.baseline, controls.tag].includes(target)); } },
    field("Name", controls.name, "One part type, or one station"),
    field("Kind", controls.kind, "Curves, or 3D scans"),
    field("Unit", controls.unit, "Of the readings"),
    field("Unit of x", controls.x_unit, "Unless it is the same length as the readings'"),
    field("Time zone", controls.time_zone, "For times that name none"),
    field("Baseline size", controls.baseline, "Scans to train on"),
    field("Part number tag", controls.tag, "Each of its values gets its own model"),
    fileTags,
  );
  const last = form({ label: "Create", submit }, history, progress);
  last.classList.add("finish");
  last.id = "new-stream";
  Object.values(controls).forEach((control) => control.setAttribute("form", last.id));
  const rest = h(".stack", card({ title: "The stream", about: "The kind, units and time zone can't change once it has scans." }, fields, advice), recipe.element, card({}, problems, last));
  const instead = h("p.quiet", "No file yet? ", button("Create an empty stream for a line", () => {
    withoutFile = true;
    view.remember({ empty: 1 });
    follow();
    controls.name.focus();
  }, "small"));

  function follow(previewToo = true) {
    rest.hidden = !file && !withoutFile;
    instead.hidden = !rest.hidden;
    history.hidden = !file;
    fill(zoneName, controls.time_zone.value);
    controls.kind.disabled = Boolean(file);
    controls.x_unit.disabled = controls.kind.value === "surface";
    refresh(last.querySelector("[type=submit]"), file ? "Create and import" : "Create the stream");
    fill(advice, file && (controls.tag.value.trim() ? stationAdvice(file.found, controls.tag.value.trim()) : baselineAdvice(file.found, Number(controls.baseline.value)))).hidden = !file;
    fill(problems, file && rejectionAdvice(file.found)).hidden = !file?.found.rejected;
    fill(fileTags, file?.found.tags.map(({ name }) => h("option", name)));
    if (previewToo) recipe.follow(controls.kind.value);
  }
  const chooser = fileCard(view, "Start from a file", zoneName, (read) => {
    [file, withoutFile] = [read, false];
    view.remember({ empty: null });
    if (file) {
      const [scans, kind] = [file.found.scans - file.found.rejected, file.found.kind];
      const suggest = (control, value) => typed.has(control) || (control.value = value);
      controls.kind.value = kind;
      suggest(controls.name, nameFrom(file.upload.name));
      suggest(controls.unit, file.found.unit);
      suggest(controls.x_unit, file.found.x_unit);
      suggest(controls.baseline, scans < FEWEST_PARTS ? SOUND_BASELINE : Math.min(scans, USUAL_BASELINE));
    }
    follow();
  });
  follow();
  const about = ["A stream learns how its good parts vary, and then watches each new one. ", h("a", { href: links.plant() }, "Existing streams"), " take more files from their settings."];
  view.show(heading("New stream", { about }), chooser.element, instead, rest);
}
