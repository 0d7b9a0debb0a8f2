// Choosing files, and getting them to the service once.
import { fill, h } from "../../kit/dom.js";
import { count } from "../../kit/format.js";
import { call } from "../../kit/api.js";
import { button, notice } from "../../kit/widgets.js";
import { zip } from "./zip.js";

const MOST_BYTES = 512 * 2 ** 20;
const MOST_FILES = 20000;

class Upload {
  #key = [...crypto.getRandomValues(new Uint32Array(4))].join("-");

  constructor(label, name, content) {
    Object.assign(this, { label, name, content });
  }

  // `files` are [path, File] pairs. Several go as a zip, which is read as a folder is.
  static async of(files) {
    const size = files.reduce((sum, [, file]) => sum + file.size, 0);
    if (!size) throw new Error("That is empty. Choose a file with scans in it.");
    if (size > MOST_BYTES || files.length > MOST_FILES) {
      throw new Error(`That is over the limit of 512 MiB in ${count(MOST_FILES)} files. Split it, or use varisource send.`);
    }
    const [[path, first]] = files;
    if (files.length === 1 && path === first.name) return new Upload(path, path, first);
    const folder = path.includes("/") && path.split("/")[0];
    return new Upload(folder ? `${folder}/` : `${count(files.length)} files`, `${folder || "scans"}.zip`, await zip(files));
  }

  // The file travels only if the process that answers doesn't have it.
  async post(route, options, signal) {
    const query = { ...options, name: this.name, key: this.#key };
    return (await call("POST", route, { query, signal })) ?? call("POST", route, { query, signal, body: this.content });
  }
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    for (const each of entries) files.push(...(await filesIn(each)));
  }
}

const withPaths = (files) => [...files].map((file) => [file.webkitRelativePath || file.name, file]);

export function dropZone(view, onupload) {
  const problem = h("div", { hidden: true });
  async function take(files) {
    problem.hidden = true;
    try {
      await onupload(await Upload.of(await files));
    } catch (error) {
      fill(problem, notice("bad", error.message)).hidden = false;
    }
  }
  function onchange({ target }) {
    if (target.files.length) take(withPaths(target.files));
    target.value = "";
  }
  const [files, folder] = ["multiple", "webkitdirectory"].map((kind) => h("input", { type: "file", hidden: true, [kind]: true, onchange }));
  const zone = h(".drop",
    h("strong", "Drop a file or a folder of scans here"),
    h("p.quiet", "A table of many parts (CSV, Excel, Parquet, NumPy), a file for each part (PLY, PCD, STL, X3P, depth images) or for each channel, or a zip of them. Up to 512 MiB."),
    h(".row", button("Choose files", () => files.click(), "primary"), button("Choose a folder", () => folder.click())),
    files, folder, problem,
  );

  // The whole window takes a drop, since a near miss would make the browser leave for the file.
  const onFiles = (type, handle) => addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", type === "dragover");
    if (zone.offsetParent) handle?.(event.dataTransfer);
  }, { signal: view.signal });
  onFiles("dragover");
  onFiles("dragleave");
  onFiles("drop", ({ items, files: dropped }) => {
    const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    take(entries.some((entry) => entry.isDirectory) ? Promise.all(entries.map(filesIn)).then((found) => found.flat()) : withPaths(dropped));
  });
  return zone;
}
