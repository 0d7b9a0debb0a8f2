// What can be changed about a stream, what can't, and the end of its life.
import { fill, h, renew } from "../kit/dom.js";
import { confirmChange, sender } from "../kit/edits.js";
import { capital, counted, sentenceCase } from "../kit/format.js";
import { links } from "../kit/links.js";
import { button, card, field, form, heading, notice, select, table, toast } from "../kit/widgets.js";
import { movementInWords } from "./shapes/common.js";
import { datumText, recipeFields } from "./start/recipe.js";
import { snippetsCard } from "./start/snippets.js";
import { baselineInput, changeSettings, zoneSelect } from "./start/streams.js";
import { resume } from "./stream/actions.js";

const UNDECIDED = [null, "none", "auto"];
const CHOOSING = [["auto", "The tags that the model chooses"], ["named", "Only the tags that I name"]];
const LATER = "A change takes effect with the next model or the next new limits.";

const tidy = (number) => Number(number.toPrecision(12)); // 0.0027 × 100 is not quite 0.27
const tagsIn = (choosing, text) => (choosing === "named" ? text.split(",").map((tag) => tag.trim()).filter(Boolean) : null);
const isPartNumber = ({ name, station }) => station !== null && station !== name;

const valuesOf = (element) => Object.fromEntries([...element.querySelectorAll("[name]")].map(({ name, value }) => [name, value]));

function recipeInWords({ kind, recipe: { surface, no_reading, builtin_codes, ...profile } }) {
  const steps = Object.entries(kind === "surface" ? { ...surface, datum: datumText(surface.datum) || null } : profile).filter(([name, value]) => !UNDECIDED.includes(value) && (value || name !== "reindex"));
  const words = steps.map(([name, value]) => `${name.replace("_", " ")}: ${Array.isArray(value) ? value.join(" to ") : { true: "yes", false: "no" }[value] ?? value}`);
  const codes = [no_reading.length > 0 && `no reading: ${no_reading.join(", ")}`, builtin_codes === false && "built-in codes are real values"];
  return sentenceCase([...words, ...codes].filter(Boolean).join("; ") || "the defaults");
}

// Only these are sent, so that a colleague's change of another setting stands.
function differences(before, after) {
  const differing = Object.entries(after).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]));
  return Object.fromEntries(differing.map(([name, value]) => [name, value?.constructor === Object ? differences(before[name], value) : value]));
}

// `fieldsOf(stream)` gives the controls as `element`, and the settings that they say as `value()`.
function settingsForm(view, stream, { label, saved, fieldsOf, onpresent }) {
  const holder = h(".stack");
  const controls = () => [...holder.querySelectorAll("[name]")];
  let fields, stored, shown;
  function show(now) {
    const typed = controls().filter(({ name, value }) => value !== shown[name]);
    fields = fieldsOf(now);
    renew(holder, fields.element);
    [stored, shown] = [fields.value(), valuesOf(holder)];
    for (const control of controls()) control.value = typed.find(({ name }) => name === control.name)?.value ?? control.value;
  }
  const send = sender(view, stream, (now) => {
    show(now);
    onpresent(now);
  });
  async function submit() {
    await send((base) => changeSettings(view, stream.name, differences(stored, fields.value()), base));
    toast(saved);
    view.reload();
  }
  show(stream);
  return form({ label, submit }, holder);
}

function watchingFields(stream, disabled = false) {
  const tagFields = (name, label, namesLabel, hint) => h(".stack",
    field(label, select({ name: `choosing_${name}`, value: stream[name] ? "named" : "auto", disabled }, CHOOSING), hint),
    h(".named-tags", field(namesLabel, h("input", { name, value: stream[name]?.join(", "), placeholder: "None", disabled }), "With commas between them.")),
  );
  const element = h(".stack",
    field("Alarm budget", h("input", { name: "alarm_budget", type: "number", required: true, min: 100, max: 1e8, value: stream.alarm_budget, disabled }),
      "One false alarm in this many good parts, all charts together. A smaller number finds a change sooner."),
    field("Flag rate, in percent", h("input", { name: "flag_rate", type: "number", step: "any", required: true, min: 0.001, max: 5, value: tidy(stream.flag_rate * 100), disabled }),
      `The share of good parts that are flagged. ${LATER}`),
    tagFields("adjust_for", "Accept as normal", "Tags to accept", `Each part is charted against what is expected of its tags, such as its cavity or its tool's age. ${LATER}`),
    tagFields("causes", "Steer sources by", "Tags that steer", "A source that follows a logged setting is named after it, and its alarms say which way to turn it. A change takes effect with the next model."),
    stream.movements.length > 0 && field("Pinned movements", select({ name: "movements", disabled }, [["kept", capital(stream.movements.map(movementInWords).join(", "))], ["", "None"]]),
      "Each is made a source of the next model. Pin others on the Sources page."),
    !isPartNumber(stream) && field("Expected pace, in seconds", h("input", { name: "expected_pace", type: "number", step: "any", min: 0.001, max: 2592000, value: stream.expected_pace, placeholder: "None", disabled }),
      "The time between parts. With it, a line that goes silent raises an alarm."),
    !stream.active_model && field("Baseline size", baselineInput(stream.baseline_parts, disabled), "Scans for the first model. A change starts its training afresh."),
    !stream.unit && !stream.active_model && field("Unit", h("input", { name: "unit", maxlength: 32, disabled }), "Of the readings. It can be stated until there is a model."),
    !stream.scans && !stream.station && field("Time zone", zoneSelect(stream.time_zone, disabled), "For times that name none. It is fixed by the first scan."),
  );
  function value() {
    const { alarm_budget, flag_rate, choosing_adjust_for, adjust_for, choosing_causes, causes, movements, expected_pace, baseline_parts, ...texts } = valuesOf(element);
    return {
      ...texts,
      alarm_budget: Number(alarm_budget),
      flag_rate: tidy(flag_rate / 100),
      adjust_for: tagsIn(choosing_adjust_for, adjust_for),
      causes: tagsIn(choosing_causes, causes),
      movements: movements ? stream.movements : [],
      expected_pace: Number(expected_pace) || null,
      ...(baseline_parts && { baseline_parts: Number(baseline_parts) }),
    };
  }
  return { element, value };
}

function stationFields(stream, disabled = false) {
  const text = (name, maxlength) => h("input", { name, maxlength, value: stream[name], placeholder: "None", autocomplete: "off", disabled });
  const element = h(".stack",
    field("Part number tag", text("part_number_tag", 128), "Scans without it are rejected. If you name another, part numbers that have no model yet are archived."),
    Boolean(stream.scans || stream.active_model || stream.own_part_number) && field("This stream's own part number", text("own_part_number", 512), "Its scans stay here, with this model, these limits and these specifications."),
    field("Most part numbers", h("input", { name: "max_part_numbers", type: "number", required: true, min: 1, max: 1000, value: stream.max_part_numbers, disabled }), "Scans of further ones are rejected. Archived ones don't count."),
  );
  function value() {
    const { part_number_tag, own_part_number, max_part_numbers } = valuesOf(element);
    return { part_number_tag: part_number_tag.trim() || null, own_part_number: own_part_number?.trim() || null, max_part_numbers: Number(max_part_numbers) };
  }
  return { element, value };
}

function stationCard(view, stream, onpresent) {
  if (isPartNumber(stream)) {
    const about = `Station ${stream.station} sends the scans of part number ${stream.part_number} here. A setting follows the station's until you change it here.`;
    return card({ title: "Part number", about });
  }
  const about = "If this station makes several, name the tag that tells them apart. Each value then gets a stream with these settings, and its own model, limits and specifications.";
  const fields = view.mayChange(stream) ? settingsForm(view, stream, { label: "Apply", saved: "Saved.", fieldsOf: stationFields, onpresent }) : stationFields(stream, true).element;
  return card({ title: "Part numbers", about }, fields);
}

function fixed(stream) {
  const [byScans, byModel] = [stream.scans ? "By its scans" : "", stream.active_model ? "By its model" : ""];
  const byStation = stream.station ? "By the station's first scan" : "";
  const rows = [
    ["Kind", `${sentenceCase(stream.kind)}s`, byScans || byModel || byStation],
    ["Unit", stream.unit || "Not stated", (stream.unit && byScans) || byModel],
    stream.x_unit && ["Unit of x", stream.x_unit, byScans || byModel],
    ["Time zone", stream.time_zone, byScans || byStation],
    ["Recipe", recipeInWords(stream), byModel],
    ["Method", stream.method, byModel],
    ["Sources", stream.n_sources ?? "The data decide", byModel],
    stream.active_model && ["First baseline", counted(stream.baseline_parts, "scan"), byModel],
  ];
  return card({ title: "Set-up" },
    table(["Setting", "Value", "Fixed"], rows.filter(Boolean).map(([name, value, why]) => [name, h("strong", value), h("span.quiet.unbroken", why || "Not yet")])),
    h("p.quiet", "Stored readings and times would change their meaning with another kind, unit or zone; for that, start a new stream. For another recipe, method or baseline, ",
      h("a", { href: links.models(stream.name, { train: 1 }) }, "train a new model"), "."),
  );
}

function recipeCard(view, stream, onpresent) {
  const fieldsOf = ({ kind, recipe }) => {
    const { element, value } = recipeFields(kind, recipe);
    return { element, value: () => ({ recipe: value() }) };
  };
  return card({ title: "Recipe", about: "It can change until there is a model. A change starts the training afresh." },
    settingsForm(view, stream, { label: "Save the recipe", saved: "The recipe is stored.", fieldsOf, onpresent }));
}

function ending(view, stream) {
  const { name, state, scans, station } = stream;
  const route = view.route();
  async function archive() {
    const text = `It becomes read-only and leaves the plant's list. Its jobs are cancelled, and scans that still arrive are kept as rejections.${station === name ? " Its part numbers go with it." : ""}`;
    const send = (base) => view.api.post(`${route}/archive`, undefined, base);
    if (await confirmChange(stream, { title: `Archive ${name}?`, label: "Archive", send }, h("p", text))) view.reload();
  }
  const bringBack = async () => (await resume(view, stream)) && view.reload();
  async function remove() {
    const typed = h("input", { name: "confirm", required: true, autocomplete: "off" });
    async function send(base) {
      if (typed.value !== name) throw new Error(`That is not the stream's name. Type ${name}.`);
      await view.api.delete(route, { confirm: typed.value, ...base });
      toast(`Deleted ${name}.`);
      location.hash = links.plant();
    }
    const what = station === name ? "the scans, models and alarms of all its part numbers" : `its ${counted(scans, "scan")}, its models and its alarms`;
    const warning = notice("bad", `This removes ${what}, and its lines' tokens stop working for it. It can't be undone.`);
    const asked = await confirmChange(stream, { title: `Delete ${name}?`, label: "Delete for good", danger: true, send }, warning, field("Type its name to confirm", typed));
    if (asked) view.reload();
  }
  if (state !== "archived") return card({ title: "Archive", about: "For a part that is no longer made. Nothing is removed. An admin can then delete the stream.", actions: button("Archive this stream", archive) });
  const actions = [view.may("admin") && button("Delete this stream", remove, "danger"), button("Bring it back", bringBack, "primary")];
  return card({ title: "This stream is archived", about: "It is read-only. Scans that arrive are kept as rejections, and can be replayed once it is back.", actions });
}

export default async function (view) {
  const stream = await view.api.get(view.route());
  const archived = stream.state === "archived";
  const mayChange = view.mayChange(stream);
  const actions = [
    h("a.button", { href: links.rejections({ stream: stream.name }) }, "Its rejections"),
    view.may("engineer") && h("a.button", { href: links.admin({ show: "audit", stream: stream.name }) }, "Its audit log"),
    mayChange && h("a.button", { href: links.start({ stream: stream.name }) }, "Import a file"),
  ];
  const setUp = fixed(stream);
  const onpresent = (now) => fill(setUp, ...fixed(now).childNodes);
  const watching = mayChange ? settingsForm(view, stream, { label: "Save", saved: "Saved.", fieldsOf: watchingFields, onpresent }) : watchingFields(stream, true).element;
  view.show(
    heading("Settings", { actions }),
    archived && (view.may("engineer") ? ending(view, stream) : notice("info", "This stream is archived. An engineer can bring it back.")),
    h(".columns", card({ title: "Watching" }, watching), h(".stack", setUp, stationCard(view, stream, onpresent))),
    mayChange && [!stream.active_model && recipeCard(view, stream, onpresent), !isPartNumber(stream) && snippetsCard(view, stream), ending(view, stream)],
  );
}
