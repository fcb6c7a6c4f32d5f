// The dialog that saves tracks, the report, a film or a picture.

import { callForFile, constants } from "./api.js";
import { byId, offer, reveal, saveFile, write } from "./dom.js";

const CANVASES = ["stage", "picture"];

export function listenForDownloads(player) {
  offer(byId("formats"), Object.entries(constants.formats));
  byId("kind").selectedIndex = 0;
  byId("kind").onchange = () => reveal(".span", !CANVASES.includes(byId("kind").value));
  byId("save").onclick = () => {
    const people = player.source.people.map((person) => [person, `Person ${person}`]);
    offer(byId("who"), [["", "Everybody"], ...people]);
    write("download-note", "");
    byId("download").showModal();
  };
  byId("close").onclick = () => byId("download").close();
  byId("download-form").onsubmit = async (event) => {
    event.preventDefault();
    byId("fetch").disabled = true;
    write("download-note", "Making the file...");
    try {
      const [content, name] = await make(byId("kind").value, player);
      saveFile(content, name);
      write("download-note", `Saved ${name}.`);
    } catch (error) {
      write("download-note", `Not saved: ${error.message}`);
    }
    byId("fetch").disabled = false;
  };
}

async function make(kind, player) {
  if (CANVASES.includes(kind)) {
    const content = await new Promise((give) => byId(kind).toBlob(give));
    return [content, `${player.source.name}-${player.frame?.index ?? 0}.png`];
  }
  const number = (id) => (byId(id).value ? Number(byId(id).value) : undefined);
  const span = { person: number("who"), start: number("from"), end: number("until") };
  return callForFile("download", { kind, display: player.display(), ...span });
}
