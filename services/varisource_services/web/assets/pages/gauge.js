// A stream's gauge studies, and the making of one from a file of repeat scans.
import { fill, h } from "../kit/dom.js";
import { count, when } from "../kit/format.js";
import { links } from "../kit/links.js";
import { newest, pager } from "../kit/paging.js";
import { badge, card, empty, field, form, heading, select, table } from "../kit/widgets.js";
import { RATINGS } from "./gauge/ratings.js";
import { fileCard } from "./start/reading.js";

const ABOUT = "How much of what you chart comes from the measuring. Scan one part 50 times for a Type 1 study, or 10 parts 3 times by each of 3 operators for a gauge R&R. These scans enter no chart or baseline.";

function optionsCard(view, { upload, options, found }, quantities) {
  const tags = found.tags.map(({ name }) => [name, `The tag ${name}`]);
  const number = (name, label) => h("input", { name, type: "number", step: "any", "aria-label": `${label} of ${name.split(" ")[1]}` });
  async function submit({ part_tag, operator_tag, id_pattern, note, ...numbers }) {
    const given = (kind) => quantities.filter(([name]) => numbers[`${kind} ${name}`]).map(([name]) => `${name}=${numbers[`${kind} ${name}`]}`);
    const query = { ...options, part_tag, operator_tag, id_pattern, note, reference: given("reference"), tolerance: given("tolerance") };
    const made = await upload.post(view.route("/gauge-studies"), query);
    if (!view.signal.aborted) location.hash = links.gaugeStudy(view.params.stream, made.id);
  }
  return card({ title: "The study" }, form({ label: "Work it out and keep it", submit },
    h(".row.fields",
      field("The part is named by", select({ name: "part_tag" }, [["", "Its id"], ...tags])),
      field("The operator is named by", select({ name: "operator_tag" }, [["", "A tag operator or appraiser, if any"], ...tags])),
      field("Or both by an id pattern", h("input", { name: "id_pattern", size: 26, placeholder: "{part}_{operator}_{trial}" })),
    ),
    h("details", { open: found.parts === 1 }, h("summary", "Reference values and tolerances, each in its quantity's unit"),
      table(["Quantity", "Reference value, for Type 1", "Width of tolerance, if not that of two limits"],
        quantities.map(([name, label]) => [label, number(`reference ${name}`, "Reference"), number(`tolerance ${name}`, "Tolerance")]),
      ),
    ),
    field("Note", h("input", { name: "note", maxlength: 2000 }), "For the record: the scanner, the fixture, the master part."),
  ));
}

async function newStudy(view, stream) {
  const [model, specifications] = await Promise.all([view.api.get(view.route(`/models/${stream.active_model}`)), view.api.get(view.route("/specifications"))]);
  const quantities = new Map([
    ...model.sources.map(({ number }) => [`source_${number}`, `Source ${number}`]),
    ...specifications.items.filter(({ confirmed }) => confirmed).map(({ name, label }) => [name, `${name}: ${label}`]),
  ]);
  const options = h("div");
  const file = fileCard(view, "A new study", stream.time_zone, (read) => fill(options, read && optionsCard(view, read, [...quantities])));
  return [file.element, options];
}

export default async function (view) {
  const [stream, page] = await Promise.all([view.api.get(view.route()), newest(view, view.route("/gauge-studies"))]);
  const row = ({ id, kind, file, model, created_at, created_by, ratings }) => [
    h("a", { href: links.gaugeStudy(stream.name, id) }, `Study ${id}: ${kind === "type_1" ? "Type 1" : "gauge R&R"}`),
    when(created_at, stream.time_zone), created_by, h(".breaks", file),
    [model, model !== stream.active_model && h("small", " (not the active one)")],
    h(".row", Object.entries(RATINGS).map(([name, [label, tone]]) => ratings[name] > 0 && badge(`${count(ratings[name])} ${label.toLowerCase()}`, tone))),
  ];
  const mayMake = view.mayChange(stream) && Boolean(stream.active_model);
  view.show(
    heading("Gauge studies", { about: ABOUT }),
    page.items.length
      ? card({}, table(["Study", "Made", "By", "File", "Model", "Quantities"], page.items.map(row)), pager(view, page))
      : !mayMake && empty("No gauge study yet", stream.active_model ? "An engineer can make one." : "One can be made once the stream has a model."),
    mayMake && (await newStudy(view, stream)),
  );
}
