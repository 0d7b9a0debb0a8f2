// Sends a file's scans to a stream in steps, so that there is progress to show.
import { path } from "../../kit/api.js";
import { fill, h } from "../../kit/dom.js";
import { count, counted } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { field, notice, select } from "../../kit/widgets.js";

const STEP = { profile: 2000, surface: 16 };
const OUTCOMES = { scored: "scored", unscored: "flagged with no score", waiting: "waiting for a model", duplicate: "there already", rejected: "rejected" };

export const historyField = (mustChoose) =>
  field("Import as", select({ name: "history", required: true }, [
    ...(mustChoose ? [["", "Choose…"]] : []),
    [false, "Live parts: charted, and may raise alarms"],
    [true, "History: scored, but kept off the charts"],
  ]));

// Gives the sums of the steps' replies. `doing` names the work beside its progress bar.
async function inSteps({ name: stream, recipe }, { upload, options, found }, query, progress, doing, signal) {
  const total = { scored: 0, flagged: 0, unscored: 0, waiting: 0, duplicate: 0, retagged: 0, rejected: 0 };
  const problems = [];
  for (let start = 0; start !== null; ) {
    fill(progress, h("progress", { max: found.scans, value: start, "aria-label": "Import" }), h("small", `${doing} ${count(start)} of ${counted(found.scans, "scan")}`)).hidden = false;
    const step = await upload.post(path`streams/${stream}/imports`, { ...options, ...query, builtin_codes: recipe.builtin_codes, start, limit: STEP[found.kind] }, signal);
    for (const name in total) total[name] += step[name];
    problems.push(...step.problems);
    start = step.next;
  }
  return { ...total, problems };
}

function outcomeNotice(lead, total, usual, ...more) {
  const asides = { scored: ` (${count(total.flagged)} flagged)`, duplicate: total.retagged ? ` (${count(total.retagged)} with new tags)` : "" };
  const counts = Object.entries(OUTCOMES).filter(([name]) => total[name]).map(([name, words]) => `${count(total[name])} ${words}${asides[name] ?? ""}`);
  return notice(total.rejected + total.unscored ? "warn" : usual, h("p", `${lead}: ${counts.join(", ")}.`), total.problems.slice(0, 5).map((problem) => h("p", problem)), more);
}

// Shows in `element` what an import would do, unless `signal` stops it first. Nothing is stored.
export async function checkImport(stream, file, element, signal) {
  try {
    fill(element, outcomeNotice("If imported now", await inSteps(stream, file, { dry_run: true }, element, "Checked", signal), "info"));
  } catch (error) {
    fill(element, !signal.aborted && notice("bad", error.message));
  }
}

// It goes on if the page is left, and gives a notice of what became of the scans.
export async function importFile(stream, file, history, progress) {
  const onclose = (event) => event.preventDefault();
  addEventListener("beforeunload", onclose);
  try {
    const total = await inSteps(stream, file, { history }, progress, "Imported");
    return outcomeNotice(`Imported ${file.upload.label}`, total, "good", total.rejected > 0 && h("p", h("a", { href: links.rejections({ stream: stream.name }) }, "See the rejections")));
  } catch (error) {
    throw new Error(`${error.message} What was imported is kept, and importing again adds only the rest.`);
  } finally {
    removeEventListener("beforeunload", onclose);
    progress.hidden = true;
  }
}
