// What the pages that set streams up share.
import { path } from "../../kit/api.js";
import { h } from "../../kit/dom.js";

export const FEWEST_PARTS = 30;
const MOST_PARTS = 100000;

export const allStreams = (view) => view.api.all("streams", { state: ["running", "paused", "archived"] });

export const changeSettings = (view, name, changes, base) => view.api.put(path`streams/${name}`, changes, base);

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
