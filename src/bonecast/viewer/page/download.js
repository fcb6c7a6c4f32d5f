// The dialog that saves tracks, the report, a film or a picture.

import { callForFile, constants, rest } from "./api.js";
import { byId, element, offer, reveal, saveFile } from "./dom.js";

const PICTURES = ["stage", "picture"];
const LINGERING = 8; // seconds for which the page says that a file was saved

export function listenForDownloads(player, stage) {
  let source = null; // whose person and span the dialog holds
  offer(byId("formats"), Object.entries(constants.formats));
  const showFields = () => reveal(".span", !PICTURES.includes(byId("kind").value));
  byId("kind").onchange = showFields;
  byId("save").onclick = () => {
    const people = player.source.people.map((person) => [person, `Person ${person}`]);
    offer(byId("who"), [["", "Everybody"], ...people]);
    if (source !== player.source.source) byId("download-form").reset();
    source = player.source.source;
    showFields();
    byId("download").showModal();
  };
  byId("close").onclick = () => byId("download").close();
  byId("download").onclose = () => {
    byId("jobs").append(...byId("job").querySelectorAll(".busy")); // it goes on, in sight
    byId("job").replaceChildren();
    byId("fetch").disabled = false;
  };
  byId("download-form").onsubmit = (event) => {
    event.preventDefault();
    download(player.source.name, (signal) => make(byId("kind").value, player, stage, signal));
  };
}

/** Saves what `make` gives, with a line that tells how it goes and can cancel it. */
async function download(of, make) {
  const control = new AbortController();
  const words = element("span", { role: "status" }, `Making the file of ${of}...`);
  const button = element("button", { type: "button", onclick: () => control.abort() }, "Cancel");
  const line = element("p", { className: "busy" }, words, " ", button);
  byId("job").replaceChildren(line);
  byId("fetch").disabled = true;
  let isFailed = false;
  try {
    const [content, name] = await make(control.signal);
    saveFile(content, name);
    words.textContent = `Saved ${name}.`;
  } catch (error) {
    isFailed = !control.signal.aborted;
    words.textContent = isFailed ? `Not saved: ${error.message}` : "Cancelled.";
  }
  line.className = "";
  if (byId("job").contains(line)) {
    button.remove();
    byId("fetch").disabled = false;
  } else {
    Object.assign(button, { textContent: "Dismiss", onclick: () => line.remove() });
    if (!isFailed) rest(LINGERING).then(button.onclick);
  }
}

async function make(kind, { frame, source, display }, stage, signal) {
  if (!PICTURES.includes(kind)) {
    const number = (id) => (byId(id).value ? Number(byId(id).value) : undefined);
    const span = { person: number("who"), start: number("from"), end: number("until") };
    return callForFile("download", { kind, display: display(), ...span }, signal);
  }
  if (!frame) throw new Error("no frame shows yet");
  if (kind === "stage") return [await stage.picture(), `${source.name}-${frame.index}-3d.png`];
  return callForFile("picture", { position: frame.position, display: display() }, signal);
}
