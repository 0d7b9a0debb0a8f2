// Finds the page for the address, and puts the navigation around it. All pages are loaded at once,
// since a browser never asks again for a script that it once failed to get.
import { actAs } from "./kit/api.js";
import { fill, h, refresh } from "./kit/dom.js";
import { links } from "./kit/links.js";
import { View } from "./kit/view.js";
import { button, empty } from "./kit/widgets.js";
import admin from "./pages/admin.js";
import alarm from "./pages/alarm.js";
import alarms from "./pages/alarms.js";
import capability from "./pages/capability.js";
import gauge from "./pages/gauge.js";
import gaugeStudy from "./pages/gauge/study.js";
import holds from "./pages/holds.js";
import models from "./pages/models.js";
import part from "./pages/part.js";
import parts from "./pages/parts.js";
import plant from "./pages/plant.js";
import { hasParts } from "./pages/plant/tiles.js";
import rejections from "./pages/rejections.js";
import report from "./pages/report.js";
import settings from "./pages/settings.js";
import sources from "./pages/sources.js";
import start from "./pages/start.js";
import partNumbers from "./pages/station.js";
import charts from "./pages/stream.js";
import suspects from "./pages/suspects.js";
import verdicts from "./pages/verdicts.js";
import { currentHolder, forget, linkToken, signInForm, signOut } from "./session.js";

const STREAM = "/streams/(?<stream>[A-Za-z0-9][\\w.-]*)";
// The address, the page, and the entry of the navigation that it lies under.
const PAGES = [
  ["/?", plant, "Plant"],
  ["/alarms", alarms, "Alarms"],
  ["/start", start, "New stream"],
  ["/rejections", rejections, "Rejections"],
  ["/admin", admin, "Admin"],
  [STREAM, charts, "Charts"],
  [`${STREAM}/part-numbers`, partNumbers, "Part numbers"],
  [`${STREAM}/sources`, sources, "Sources"],
  [`${STREAM}/parts`, parts, "Parts"],
  [`${STREAM}/parts/(?<sequence>\\d+)`, part, "Parts"],
  [`${STREAM}/alarms`, alarms, "Alarms"],
  [`${STREAM}/alarms/(?<alarm>\\d+)`, alarm, "Alarms"],
  [`${STREAM}/alarms/(?<alarm>\\d+)/parts`, suspects, "Alarms"],
  [`${STREAM}/alarms/(?<alarm>\\d+)/report`, report, "Alarms"],
  [`${STREAM}/holds`, holds, "Holds"],
  [`${STREAM}/verdicts`, verdicts, "Verdicts"],
  [`${STREAM}/capability`, capability, "Capability"],
  [`${STREAM}/gauge`, gauge, "Gauge"],
  [`${STREAM}/gauge/(?<study>\\d+)`, gaugeStudy, "Gauge"],
  [`${STREAM}/models`, models, "Models"],
  [`${STREAM}/settings`, settings, "Settings"],
];
const AWAY = [0, 502, 503, 504];
const TABS = {
  Charts: links.stream,
  Sources: links.sources,
  Alarms: links.streamAlarms,
  Parts: links.parts,
  Verdicts: links.verdicts,
  Holds: links.holds,
  Capability: links.capability,
  Gauge: links.gauge,
  Models: links.models,
  Settings: links.settings,
};
const STATION_TABS = { "Part numbers": links.partNumbers, Alarms: links.streamAlarms, Settings: links.settings };

const [top, page] = ["top", "page"].map((id) => document.getElementById(id));
const brand = h("a.brand", { href: links.plant() }, h("img", { src: "assets/logo.svg", alt: "", width: 26 }), "varisource");
const home = () => h("a.button", { href: links.plant() }, "Go to the plant");
let holder = null;
let view = null;
let lastStream = null;

function tabsOf(stream) {
  if (!stream || stream.station !== stream.name) return TABS;
  return hasParts(stream) ? { "Part numbers": links.partNumbers, ...TABS } : STATION_TABS;
}

function navigation(current) {
  const stream = view?.params.stream;
  const known = lastStream?.name === stream ? lastStream : null;
  const title = known?.station && known.station !== stream ? [h("a", { href: links.partNumbers(known.station) }, known.station), ` / ${known.part_number}`] : stream;
  const link = (label, href, here) => h("a", { href, "aria-current": here && label === current ? "page" : null }, label);
  const main = holder && [
    h("nav", { "aria-label": "Main" },
      link("Plant", links.plant(), true),
      link("Alarms", links.alarms(), !stream),
      link("Rejections", links.rejections(), true),
      view.may("engineer") && link("New stream", links.start(), true),
      view.may("admin") && link("Admin", links.admin(), true),
    ),
    h("span.who", holder.name === holder.role ? holder.name : `${holder.name} · ${holder.role}`),
    button("Sign out", signOut),
  ];
  const tabs = stream && Object.entries(tabsOf(known)).map(([label, to]) => link(label, to(stream), true));
  refresh(top, h(".bar", h("div", brand, main)), tabs && h(".tabs", h("div", h("strong", title), h("nav", { "aria-label": "Stream" }, tabs))));
  const tab = top.querySelector(".tabs [aria-current]"); // on a phone, the tabs scroll
  tab?.parentNode.scrollTo({ left: tab.offsetLeft - (tab.parentNode.clientWidth - tab.offsetWidth) / 2 });
}

function leave() {
  view?.leave();
  view = null;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.getElementById("offline").hidden = true;
}

async function showFailure(own, error) {
  if (error.status === undefined) console.error(error);
  const { stream } = own.params;
  if (error.status === 404) {
    const exists = !stream || (await own.api.get(own.route()).catch(() => null));
    return own.show(empty("Not found", exists ? error.message : `There is no stream ${stream}. It may have been deleted.`, home()));
  }
  own.show(empty("This page could not be shown", error.message, button("Try again", () => own.reload(), "primary"), home()));
  if (AWAY.includes(error.status)) own.every(2, () => own.api.get("whoami").then(() => own.reload(), () => {}));
}

// A page that draws itself again leaves the keyboard on the control that asked for it.
async function open(event) {
  if (linkToken()) return begin();
  if (!holder) return;
  const control = event && !event.newURL && document.activeElement.name;
  leave();
  const [address, query] = location.hash.slice(1).split(/\?(.*)/s);
  const [match, show, entry] = PAGES.map(([pattern, ...rest]) => [new RegExp(`^${pattern}$`).exec(address), ...rest]).find(([found]) => found) ?? [];
  const own = (view = new View(holder, { ...match?.groups }, new URLSearchParams(query)));
  document.title = [entry, own.params.stream, "varisource"].filter(Boolean).join(" · ");
  navigation(entry);
  fill(page, own.root).focus({ preventScroll: true });
  if (!match) return own.show(empty("There is no such page", "Check the address, or start from the plant.", home()));
  try {
    if (own.params.stream) {
      lastStream = await own.api.get(own.route());
      if (!(entry in tabsOf(lastStream))) return location.replace(Object.values(tabsOf(lastStream))[0](lastStream.name));
      navigation(entry);
    }
    await show(own);
    if (control && document.activeElement === page) own.root.querySelector(`[name="${control}"]`)?.focus();
  } catch (error) {
    if (!own.signal.aborted) await showFailure(own, error);
  }
}

function askToSignIn(problem, otherChoice) {
  holder = null;
  actAs(null);
  leave();
  navigation();
  document.title = "Sign in · varisource";
  fill(page, signInForm(problem, enter, otherChoice)).querySelector("input").focus();
}

function enter(found) {
  holder = found;
  actAs(holder?.name);
  return holder ? open() : askToSignIn();
}

const begin = () => currentHolder().then(enter, (error) => askToSignIn(error.message));

addEventListener("hashchange", open);
addEventListener("signedout", ({ detail: problem }) => {
  forget();
  askToSignIn(problem);
});
addEventListener("otheruser", ({ detail: refusal }) =>
  askToSignIn(`This tab was signed in as ${holder.name}. ${refusal} It changed nothing.`, button("Go on as the new user", begin)),
);
begin();
