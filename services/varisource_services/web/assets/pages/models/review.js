// Whether a version's baseline was stable, and the way to train again without what wasn't.
import { path } from "../../kit/api.js";
import { h } from "../../kit/dom.js";
import { capital, count, counted, sentenceCase } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { badge, button, card, table } from "../../kit/widgets.js";

const MOST_LISTED = 8;

// The request that would train this version once more, on the same scans.
export function likeTraining(version) {
  const { method, n_sources, seed, recipe, causes, movements, excluded, first_sequence, last_sequence } = version;
  // Without its ends, the choice would also take the scans that have come since.
  const baseline = { ...version.baseline, first_sequence, last_sequence, latest: null };
  return { kind: "training", method, n_sources, seed, recipe, causes, movements, baseline, exclusion_reason: excluded?.reason ?? "" };
}

function again(version) {
  const [request, { exclude, exclusion_reason }] = [likeTraining(version), version.review];
  return { ...request, baseline: { ...request.baseline, exclude }, exclusion_reason };
}

export function reviewCard(view, stream, version, onqueued) {
  const { review, left_out, excluded } = version;
  const title = "Baseline review";
  if (!review) return card({ title }, h("p.quiet", "An uploaded model has none, since its baseline is not among the stream's scans."));
  const part = ({ sequence, part_id }) => h("a", { href: links.part(stream.name, sequence) }, part_id ?? `scan ${sequence}`);
  const rows = [
    ...review.spans.map((span) => [badge(sentenceCase(span.kind), "warn"), [part(span.first), " to ", part(span.last)], [capital(span.reason), !span.proposed && h("small", " It is not proposed for leaving out.")]]),
    ...review.wild.map((wild) => [badge("Far out", "warn"), part(wild), capital(wild.reason)]),
    ...left_out.map((unfit) => [badge("Not used"), part(unfit), capital(unfit.reason)]),
  ];
  const listed = (some) => table(["Finding", "Parts", "Why"], some);
  const retrain = async () => onqueued(await view.api.post(path`streams/${stream.name}/jobs`, again(version)));
  const about = `${counted(review.parts, "part")}: ${review.stable ? "no step, burst or drift." : "the process was not steady, which widens the limits."}`;
  return card({ title, about, actions: onqueued && review.exclude && button("Train again without these", retrain) },
    rows.length ? listed(rows.slice(0, MOST_LISTED)) : h("p", badge("Nothing to leave out", "good")),
    rows.length > MOST_LISTED && h("details", h("summary", `${count(rows.length - MOST_LISTED)} more`), listed(rows.slice(MOST_LISTED, 500))),
    excluded?.scans > 0 && h("p.quiet", `${counted(excluded.scans, "scan")} left out on request. ${excluded.reason}`),
  );
}
