// What the pages that set streams up share.
import { path } from "../../kit/api.js";
import { h } from "../../kit/dom.js";

export const FEWEST_PARTS = 30;
const MOST_PARTS = 100000;
const SETTINGS = ["kind", "unit", "x_unit", "baseline_parts", "time_zone", "recipe", "method", "n_sources", "seed", "alarm_budget", "expected_pace"];

export const allStreams = (view) => view.api.all("streams", { state: ["running", "paused", "archived"] });

// The API replaces all settings at once, so the others are read afresh.
export async function changeSettings(view, name, changes) {
  const stream = await view.api.get(path`streams/${name}`);
  return view.api.put(path`streams/${name}`, { ...Object.fromEntries(SETTINGS.map((each) => [each, stream[each]])), ...changes });
}

export const nameInput = (attributes, marks = "._") =>
  h("input", {
    name: "name", required: true, maxlength: 64, autocomplete: "off", pattern: `[A-Za-z0-9][A-Za-z0-9${marks}\\-]*`,
    title: `Letters, digits and ${[...marks, "-"].join(" ")}, with no spaces`, ...attributes,
  });

export const baselineInput = (value, disabled) => h("input", { name: "baseline_parts", type: "number", required: true, min: FEWEST_PARTS, max: MOST_PARTS, value, disabled });

export function zoneSelect(value, disabled) {
  const zones = [...new Set(["UTC", value, ...Intl.supportedValuesOf("timeZone")])];
  return h("select", { name: "time_zone", value, disabled }, zones.map((zone) => h("option", zone)));
}
