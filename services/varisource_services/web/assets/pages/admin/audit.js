import { h } from "../../kit/dom.js";
import { sentenceCase, when } from "../../kit/format.js";
import { choose, newest, pager } from "../../kit/paging.js";
import { card, field, form, select, table } from "../../kit/widgets.js";
import { allStreams } from "../start/streams.js";

const SHORT = 110;

function detailOf(detail) {
  const pairs = Object.entries(detail).filter(([, value]) => value != null && value !== "");
  const line = pairs.map(([name, value]) => `${name.replaceAll("_", " ")}: ${typeof value === "string" ? value : JSON.stringify(value)}`).join(" · ");
  return line.length <= SHORT ? h(".breaks.quiet", line) : h("details", h("summary", pairs.map(([name]) => name.replaceAll("_", " ")).join(", ")), h("pre.wrapped", JSON.stringify(detail, null, 2)));
}

export async function audit(view) {
  const query = Object.fromEntries(["stream", "actor", "action"].map((name) => [name, view.query.get(name) ?? ""]));
  const [page, streams] = await Promise.all([newest(view, "audit", query), allStreams(view)]);
  const names = [...new Set([...streams.map(({ name }) => name), query.stream].filter(Boolean))];
  const filters = form({ label: "Filter", submit: (values) => choose(view, values) },
    field("Stream", select({ name: "stream", value: query.stream }, [["", "All streams"], ...names.map((name) => [name, name])])),
    field("Who", h("input", { name: "actor", value: query.actor, placeholder: "A token's name" })),
    field("Action", h("input", { name: "action", value: query.action, placeholder: "Such as model.promoted" })),
  );
  filters.className = "row fields";
  const row = (entry) => [when(entry.at, "UTC"), entry.actor, h("span.unbroken", { title: entry.action }, sentenceCase(entry.action.replace(".", " "))), entry.stream, detailOf(entry.detail)];
  return card({ title: "Audit log", about: "Who changed what, newest first. A name in brackets is a part of the service." },
    filters,
    page.items.length ? table(["When (UTC)", "Who", "What", "Stream", "Details"], page.items.map(row)) : h("p.quiet", "Nothing matches. Widen the filter."),
    pager(view, page),
  );
}
