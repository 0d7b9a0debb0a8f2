// Getting started: a new stream; or with ?stream=, the way of one to its first model and its line.
import { path } from "../kit/api.js";
import { fill, h, refresh } from "../kit/dom.js";
import { counted } from "../kit/format.js";
import { links } from "../kit/links.js";
import { card, empty, form, heading, notice } from "../kit/widgets.js";
import { creating } from "./start/creating.js";
import { checkImport, historyField, importFile } from "./start/importing.js";
import { firstModelCard } from "./start/progress.js";
import { fileCard } from "./start/reading.js";
import { snippetsCard } from "./start/snippets.js";

function importer(view, stream, ondone) {
  const [element, progress] = [h("div", { hidden: true }), h(".stack.tight", { hidden: true })];
  let checking = new AbortController();
  const chooser = fileCard(view, "Import a file", stream.time_zone, (file) => {
    checking.abort();
    element.hidden = !file;
    if (!file) return;
    const { kind, scans } = file.found;
    if (kind !== stream.kind) return fill(element, notice("bad", `This holds ${kind}s, and ${stream.name} takes ${stream.kind}s. Check the reading options, or start a new stream.`));
    const forecast = h(".stack.tight", { role: "status" });
    checking = new AbortController();
    checkImport(stream, file, forecast, AbortSignal.any([checking.signal, view.signal]));
    async function submit({ history }) {
      checking.abort();
      const outcome = await importFile(stream, file, history, progress);
      chooser.clear();
      await ondone(outcome);
    }
    const last = form({ label: `Import ${counted(scans, "scan")}`, submit }, historyField(Boolean(stream.active_model)), progress);
    last.classList.add("finish");
    fill(element, card({}, forecast, last));
  });
  return [chooser.element, element];
}

async function underWay(view, name, imported) {
  const stream = await view.api.get(path`streams/${name}`);
  const [state, outcome] = [h("div", firstModelCard(view, stream)), h("div", { role: "status", tabindex: -1, hidden: true })];
  const update = async () => refresh(state, firstModelCard(view, Object.assign(stream, await view.api.get(path`streams/${name}`))));
  const snippets = snippetsCard(view, stream);
  function tell(what) {
    fill(outcome, what).hidden = false;
    outcome.focus({ preventScroll: true });
    if (!view.signal.aborted) scrollTo(0, 0);
    return update();
  }
  view.show(
    heading(name, { about: `A stream of ${stream.kind}s`, actions: h("a.button", { href: links.settings(name) }, "Settings") }),
    outcome, state, stream.state !== "archived" && [importer(view, stream, (what) => tell(what).then(snippets.update)), snippets],
  );
  view.every(1, update);
  if (imported) await tell(imported);
}

export default async function (view) {
  if (!view.may("engineer")) return view.show(empty("This needs an engineer's token", "A viewer can't create streams or import files. Ask an admin for a token with the role engineer."));
  if (view.query.get("stream")) return underWay(view, view.query.get("stream"));
  creating(view, (stream, imported) => {
    view.remember({ stream, empty: null, name: null });
    return underWay(view, stream, imported ?? notice("good", `Created ${stream}.`));
  });
}
