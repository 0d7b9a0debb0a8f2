// Numbers and times, as people read them.
import { h } from "./dom.js";

const NONE = "–";
export const known = Number.isFinite;
const minus = (text) => text.replace("-", "−");

export const count = (value) => (known(value) ? value.toLocaleString("en") : NONE);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const number = (value, unit = "", digits = 3) =>
  known(value) ? `${minus(value.toLocaleString("en", { maximumSignificantDigits: digits }))} ${unit}`.trim() : NONE;
// A share is never rounded to nothing, or to the whole.
export function percent(share, decimals = (share > 0 && share < 0.0995) || (share >= 0.995 && share < 1) ? 1 : 0) {
  if (share > 0 && share < 0.0005) return "under 0.1%";
  if (share >= 0.9995 && share < 1) return "over 99.9%";
  return known(share) ? `${(100 * share).toFixed(decimals)}%` : NONE;
}
export const sigmas = (value) => (known(value) ? `${value <= -0.05 ? "−" : "+"}${Math.abs(value).toFixed(1)}σ` : NONE);
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
// For the API's own names, such as tool_change. A user's underscores must stay.
export const sentenceCase = (name) => capital(name.replaceAll("_", " "));

// "2025-03-14 09:26:53" in a stream's zone, which is the one that its alarms speak in.
export const clock = (time, timeZone) => (time ? new Date(time).toLocaleString("sv", { timeZone }) : NONE);

function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const units = [["day", 86400], ["hour", 3600], ["minute", 60]];
  const [unit, size] = units.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  return unit ? new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / size), unit) : "just now";
}

export const when = (time, zone) => (time ? h("time", { datetime: time, title: ago(time) }, clock(time, zone)) : NONE);
export const since = (time, zone) => (time ? h("time", { datetime: time, title: clock(time, zone) }, ago(time)) : NONE);
