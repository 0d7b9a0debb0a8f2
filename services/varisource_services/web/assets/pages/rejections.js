import { heading } from "../kit/widgets.js";

export default async function (view) {
  view.show(heading("rejections"));
}
