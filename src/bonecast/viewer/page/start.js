// The start page: the demo, the connected cameras, and what lies under one folder.

import { call, constants } from "./api.js";
import { byId, element, reveal, write } from "./dom.js";

const KINDS = {
  folder: "folder",
  clip: "depth clip",
  recording: "recording",
  tracks: "saved tracks",
  rig: "rig of cameras",
  zones: "saved zones",
  gesture: "taught gesture",
};

const choice = (name, kind, onclick) =>
  element(
    "li",
    {},
    element("button", { onclick }, element("b", {}, name), " ", element("span", {}, kind)),
  );

export class StartPage {
  /** The one that was shown last. */
  folder = "";

  /** `open` takes a source's kind and name, and `visit` the path of a folder to show. */
  constructor(open, visit, onError) {
    Object.assign(this, { open, visit, onError });
    byId("demo").onclick = () => open("demo", "demo");
    byId("look-again").onclick = () => this.#listCameras();
    reveal("#cameras-section", constants.hasCameras);
  }

  /** Cameras are sought only on arriving, since that starts each. */
  show(folder, isArriving) {
    if (constants.hasCameras && isArriving) this.#listCameras();
    if (constants.hasFiles) this.#list(folder);
    else write("files-note", "None are offered, since other machines can reach this viewer.");
  }

  async #listCameras() {
    write("cameras-note", "Looking for cameras...");
    reveal("#look-again", false);
    const cameras = (await call("cameras").catch(this.onError)) ?? [];
    byId("cameras").replaceChildren(
      ...cameras.map((name) => choice(name, "live camera", () => this.open("camera", name))),
    );
    write(
      "cameras-note",
      cameras.length ? "" : "None is connected, or its driver is not installed.",
    );
    reveal("#look-again", true);
  }

  async #list(path) {
    const listing = await call("folder", { path }).catch(this.onError);
    if (!listing) return;
    this.folder = path;
    const parts = path ? path.split("/") : [];
    const crumbs = ["Starting folder", ...parts].map((name, n) =>
      element("button", { onclick: () => this.visit(parts.slice(0, n).join("/")) }, name),
    );
    byId("crumbs").replaceChildren(...(path ? crumbs : []));
    const choices = listing.items.map((item) =>
      choice(item.name, KINDS[item.kind], () =>
        item.kind === "folder" ? this.visit(item.path) : this.open(item.kind, item.path),
      ),
    );
    if (listing.isClip)
      choices.unshift(choice("This folder", "as a clip", () => this.open("clip", path)));
    byId("files").replaceChildren(...choices);
    const note = listing.more ? `${listing.more} more are not listed.` : "";
    const rule = "Only what is under the folder where the viewer was started is offered.";
    write("files-note", `${choices.length ? note : "There are none here."} ${rule}`);
  }
}
