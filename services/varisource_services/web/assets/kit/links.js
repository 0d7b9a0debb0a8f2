// The address of each view.
import { path, withQuery } from "./api.js";

const of = (stream, rest = "", query) => withQuery(path`#/streams/${stream}` + rest, query);

export const links = {
  plant: () => "#/",
  alarms: (query) => withQuery("#/alarms", query),
  start: (query) => withQuery("#/start", query),
  rejections: (query) => withQuery("#/rejections", query),
  admin: (query) => withQuery("#/admin", query),
  stream: (stream, query) => of(stream, "", query),
  partNumbers: (station) => of(station, "/part-numbers"),
  sources: (stream, query) => of(stream, "/sources", query),
  parts: (stream, query) => of(stream, "/parts", query),
  part: (stream, sequence, query) => of(stream, `/parts/${sequence}`, query),
  streamAlarms: (stream, query) => of(stream, "/alarms", query),
  alarm: (stream, id) => of(stream, `/alarms/${id}`),
  suspects: (stream, id, query) => of(stream, `/alarms/${id}/parts`, query),
  report: (stream, id) => of(stream, `/alarms/${id}/report`),
  holds: (stream, query) => of(stream, "/holds", query),
  verdicts: (stream) => of(stream, "/verdicts"),
  capability: (stream, query) => of(stream, "/capability", query),
  gauge: (stream) => of(stream, "/gauge"),
  gaugeStudy: (stream, id) => of(stream, `/gauge/${id}`),
  models: (stream, query) => of(stream, "/models", query),
  settings: (stream, query) => of(stream, "/settings", query),
};
