// One gauge study, laid out to be printed for an auditor.
import { h } from "../../kit/dom.js";
import { clock } from "../../kit/format.js";
import { links } from "../../kit/links.js";
import { plot } from "../../kit/view.js";
import { badge, button, card, heading, notice, table } from "../../kit/widgets.js";
import { RATINGS } from "./ratings.js";

const tableOf = ({ title, headers, rows }) => [title && h("h3", title), table(headers, rows)];
const noticesOf = ({ warnings }) => warnings.map((text) => notice("warn", text));

export default async function (view) {
  const [stream, { study, sheet, ...made }] = await Promise.all([view.api.get(view.route()), view.api.get(view.route(`/gauge-studies/${view.params.study}`))]);
  const plots = [];
  function drawn(label, figure) {
    plots.push([plot(label, "tall"), Figures[figure.kind](figure)]);
    return plots.at(-1)[0];
  }
  const section = (studied, at) => card({ title: [studied.label, " ", badge(...RATINGS[studied.rating])] },
    h("p", studied.message),
    noticesOf(studied),
    sheet.sections[at].tables.map(tableOf),
    drawn(`Each scan's value of ${studied.label}`, sheet.sections[at].figure),
  );
  view.show(h("article.stack.report",
    heading(sheet.title, {
      about: `Study ${made.id} of ${stream.name}, from ${made.file}, with model ${made.model}. Made ${clock(made.created_at, stream.time_zone)} (${stream.time_zone}) by ${made.created_by}.`,
      actions: [h("a.button", { href: links.gauge(stream.name) }, "All studies"), button("Print", () => print(), "primary")],
    }),
    card({}, h("p.breaks", sheet.about), study.note && h("p.note", study.note), tableOf(sheet.summary), noticesOf(study), h("small", sheet.method)),
    card({ title: "Where repeats differ" }, study.noise.map((text) => h("p", text)), drawn("The sigma of repeats at each place", sheet.noise)),
    study.quantities.map(section),
  ));
  for (const [element, figure] of plots) await view.draw(element, figure);
}
