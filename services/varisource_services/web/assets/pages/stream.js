// One stream, live: its open alarms and its charts, or how far it is from a first model.
import { h, refresh } from "../kit/dom.js";
import { count, counted, percent, since } from "../kit/format.js";
import { links } from "../kit/links.js";
import { badge, button, card, heading, notice } from "../kit/widgets.js";
import { FEWEST_PARTS } from "./start/streams.js";
import { logEvent, outcomeOf, pause, resume } from "./stream/actions.js";
import { Charts } from "./stream/charts.js";
import { isOpen, progressOf, phaseOf } from "./stream/progress.js";

const MOST_ALARMS = 3;
const ALARM_SECONDS = 10; // asking for an alarm has it diagnosed anew

function openAlarms(stream, alarms) {
  const more = stream.open_alarms - alarms.length;
  return [
    alarms.map(({ id, state, sentence }) =>
      h(`.notice.alarm-line.${state === "open" ? "bad" : "warn"}`, h("div",
        h("span", state === "acknowledged" && h("strong", "Acknowledged: "), sentence),
        h("a", { href: links.alarm(stream.name, id) }, `Open alarm ${id}`),
      )),
    ),
    more > 0 && h("a", { href: links.streamAlarms(stream.name) }, counted(more, "more open alarm")),
  ];
}

const isRetraining = (job) => job?.kind === "new_limits" && isOpen(job);

const retraining = (stream, job) =>
  notice("info",
    `The model no longer describes the parts that were chosen for new limits, so a new one is being trained on those ${counted(job.scans, "scan")} (${percent(job.progress)}). It is put to use when it is done. `,
    h("a", { href: links.models(stream.name) }, "See the models"),
  );

async function endOfRetraining(view, { state, error, model }) {
  if (state !== "done") return { tone: "bad", sentences: ["The new limits were not put to use.", error ?? "Their training was cancelled."] };
  const { limits, n_sources: fixed } = await view.api.get(view.route(`/models/${model}`));
  const sentences = [`Model ${model} is trained, and in use with its limits. Any alarm for the change in its parts has ended as accepted.`, ...limits.accepted];
  if (fixed) sentences.push(`Its number of sources stayed set at ${fixed}. If the parts now vary in a further way, train a model with more.`);
  return { tone: "good", sentences };
}

function beforeModel(view, stream) {
  const phase = phaseOf(stream);
  const failed = phase.tone === "bad";
  const underWay = !failed && isOpen(stream.training);
  const advice = failed
    ? "It is tried again as more parts arrive. If the cause lies in the recipe or the baseline, change that."
    : underWay ? "The charts appear here as soon as the model is ready. Scans that come meanwhile are kept and scored."
    : "Send parts from a process that runs well. The model learns from them how good parts vary, and the charts then appear here.";
  const go = (href, label) => h("a.button", { href }, label);
  const mayChange = view.mayChange(stream);
  return card({ title: phase.title },
    failed ? notice("bad", phase.words) : progressOf(phase),
    stream.state !== "archived" && h("p.quiet", advice),
    h(".row",
      mayChange && !underWay && go(links.settings(stream.name), failed ? "Check the settings" : "Connect the line"),
      mayChange && !underWay && stream.scans >= FEWEST_PARTS && go(links.models(stream.name, { first: 1, last: stream.scans }), failed ? "Choose another baseline" : "Train on the parts so far"),
      stream.scans > 0 && go(links.parts(stream.name), "See the parts"),
    ),
  );
}

export default async function (view) {
  const route = view.route();
  const [head, notices, waiting] = [h("div"), h(".stack.tight"), h("div")];
  const changed = () => update(true);
  const charts = new Charts(view, changed, limitsTaken);
  let stream, job, told, alarms = [], alarmsDue = 0;

  function header() {
    const about = [
      counted(stream.scans, "part"),
      stream.last_scan_at && [" · last part ", since(stream.last_scan_at, stream.time_zone)],
      stream.active_model && [" · ", h("a", { href: links.models(stream.name) }, `model ${count(stream.active_model)}`), stream.provisional && [" ", badge("Provisional", "warn")]],
      ` · times in ${stream.time_zone}`,
    ];
    const actions = view.mayChange(stream) && [
      button("Log an event", async () => (await logEvent(view, stream)) && changed()),
      stream.state === "paused" ? button("Resume", () => resume(view, stream).then(changed), "primary") : button("Pause", async () => (await pause(view, stream)) && changed()),
    ];
    return heading("Charts", { about, actions });
  }

  function limitsTaken(reply) {
    job = reply.job;
    told = !job && { tone: "good", sentences: outcomeOf(reply) };
  }

  async function followJob() {
    if (isRetraining(job)) {
      job = await view.api.get(`${route}/jobs/${job.id}`);
      if (!isOpen(job)) told = await endOfRetraining(view, job);
    } else [job] = (await view.api.get(`${route}/jobs`, { order: "newest", limit: 1 })).items;
  }

  function dismiss() {
    told = null;
    return changed();
  }

  async function update(atOnce) {
    const known = stream?.open_alarms;
    const now = await view.api.get(route);
    const due = atOnce || now.open_alarms !== known || (known && performance.now() > alarmsDue);
    if (due || isRetraining(job)) await followJob();
    if (due) {
      alarms = (await view.api.get(`${route}/alarms`, { state: ["open", "acknowledged"], limit: MOST_ALARMS })).items;
      alarmsDue = performance.now() + 1000 * ALARM_SECONDS;
    }
    // A line that is being connected would otherwise seem to send nothing.
    const [rejected] = now.active_model ? [] : (await view.api.get(`${route}/rejections`, { open: true, order: "newest", limit: 1 })).items;
    stream = now; // only as it is shown, since the buttons' changes rest on it
    refresh(head, header());
    refresh(notices,
      stream.state === "paused" && notice("warn", "This stream is paused. Scans are stored and scored, but raise no alarm."),
      stream.state === "archived" && notice("", "This stream is archived, and so read-only."),
      rejected && notice("warn", "A scan was rejected: ", rejected.message, " ", h("a", { href: links.rejections({ stream: stream.name }) }, "See the rejections")),
      isRetraining(job) && retraining(stream, job),
      told && notice(told.tone, told.sentences.map((each) => h("p", each)), button("Dismiss", dismiss, "small")),
      openAlarms(stream, alarms),
    ).hidden = !notices.childElementCount;
    const body = stream.active_model ? charts.element : refresh(waiting, beforeModel(view, stream));
    if (!body.isConnected) view.show(head, notices, body);
    if (stream.active_model) await charts.follow(stream, alarms, atOnce);
  }

  await update(true);
  view.every(2, update);
}
