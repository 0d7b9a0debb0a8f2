// A station's part numbers, live.
import { h, refresh } from "../kit/dom.js";
import { links } from "../kit/links.js";
import { button, empty, heading, notice } from "../kit/widgets.js";
import { alarmNotice, byUrgency, hasParts, partNumberOf, tile, waitingRejections } from "./plant/tiles.js";
import { logEvent, pause, resume } from "./stream/actions.js";

export default async function (view) {
  const body = h(".stack");
  function actionsOn(station) {
    return [
      button("Log an event", () => logEvent(view, station)),
      station.state === "paused" ? button("Resume", () => resume(view, station).then(update), "primary") : button("Pause", async () => (await pause(view, station)) && update()),
    ];
  }
  async function update() {
    const [station, streams] = await Promise.all([view.api.get(view.route()), view.api.all("plant", { state: ["running", "paused", "archived"] })]);
    const members = streams.filter((stream) => stream.station === station.name);
    const [own, made] = [members.find(({ name }) => name === station.name), members.filter(hasParts).sort(byUrgency)];
    const tag = station.part_number_tag;
    const about = tag ? `Each value of the tag ${tag} has its own model, limits and specifications.` : "Scans that are sent here stay in this stream.";
    const advice = tag ? "Each new value starts its own baseline as its scans come." : "Name the tag that holds them in the settings.";
    refresh(body,
      heading("Part numbers", { about, actions: view.mayChange(station) && actionsOn(station) }),
      station.state === "paused" && notice("warn", "This station is paused. Scans are stored and scored, but raise no alarm."),
      station.state === "archived" && notice("", "This station is archived, and so read-only."),
      own && !hasParts(own) && [alarmNotice(own), own.rejections > 0 && notice("warn", waitingRejections(own))],
      made.length > 0
        ? h(".tiles", made.map((stream) => tile(stream, partNumberOf(stream))))
        : empty("No part numbers yet", advice, h("a.button", { href: links.settings(station.name) }, "Settings")),
    );
  }
  await update();
  view.show(body);
  view.every(3, update);
}
