import { h } from "./dom.js";
import { button } from "./widgets.js";

// A page of a list, newest first, with its place kept in the address.
export const newest = (view, route, query) => view.api.get(route, { ...query, order: "newest", limit: 50, cursor: view.query.get("cursor") });

// Another choice starts from the newest again.
export function choose(view, changes) {
  view.remember({ cursor: null, ...changes });
  view.reload();
}

export const pager = (view, { next }) =>
  (next || view.query.has("cursor")) && h(".row",
    view.query.has("cursor") && button("Newest", () => choose(view, {}), "small"),
    next && button("Older", () => choose(view, { cursor: next }), "small"),
  );
