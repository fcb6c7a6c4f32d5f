// The list of zones, in which they are added, named, typed in and saved. See zones.py.

import { call, constants } from "./api.js";
import { byId, element, offer, saveFile, spaced, write } from "./dom.js";
import { snapped } from "./zone_boxes.js";

const AXES = { x: "x, right", y: "y, up", z: "z, nearer" };
const EITHER = constants.joints
  .filter((name) => name.startsWith("left_"))
  .map((name) => name.slice(5));

/** A bound as it was typed: null for an open side, and NaN if it is no number. */
function boundIn({ value }) {
  const text = value.trim().replace(",", ".").replace("\u2212", "-");
  if (!text) return null;
  return /^[-+]?(\d+\.?\d*|\.\d+)(e-?\d)?$/.test(text) ? Number(text) : NaN;
}

/** What is wrong with the two fields of an axis, if anything. */
function faultIn(fields, axis) {
  const [low, high] = fields.map(boundIn);
  const wrong = fields.find((field) => Number.isNaN(boundIn(field)));
  if (wrong) return `"${wrong.value}" is not a number. Type metres, or nothing for an open side.`;
  return (low ?? -Infinity) < (high ?? Infinity) ? "" : `Make the first ${axis} the smaller.`;
}

export class Zones {
  /** As the page has them. During an edit, that is ahead of the viewer. */
  list = [];
  #known = "[]"; // the viewer's, as JSON
  #isEditing = false;
  #hasFloor = false;
  #sending = Promise.resolve();

  /** `stage` gives the 3D view, and `send` takes a new list to the viewer and gives any refusal. */
  constructor(stage, send, onError) {
    Object.assign(this, { stage, send, onError });
    byId("zones").ontoggle = () => stage().redraw();
    byId("add-zone").onclick = () => this.#add();
    byId("save-zones").onclick = () =>
      call("zones_file").then((text) => saveFile(new Blob([text]), "zones.toml"), onError);
    this.#fill();
  }

  get areEditable() {
    return byId("zones").open && this.#hasFloor;
  }

  showFloor(hasFloor) {
    this.#hasFloor = hasFloor;
    byId("add-zone").disabled = !hasFloor;
    const help =
      "Entering or leaving one is an event. Drag its base to move it, and a corner to " +
      "size it. Metres count from the floor under the camera; a blank leaves that side open.";
    write("zones-note", hasFloor ? help : "Zones need a video in which the floor shows.");
  }

  /** Takes the viewer's state, and tells whether its zones have changed. */
  showSource({ zones }) {
    const [before, text] = [this.#known, JSON.stringify(zones)];
    this.#known = text;
    if (text !== before && !this.#isEditing) this.#adopt();
    return text !== before;
  }

  /** Call it after a change to `list`, and `commit` after the last. */
  edit() {
    this.#isEditing = true;
    this.#fill();
  }

  /** If the viewer refuses the list, its own comes back, and this gives the reason. */
  async commit() {
    this.edit();
    const sending = (this.#sending = this.#sending.then(() => this.send(this.list)));
    const refusal = await sending;
    if (sending === this.#sending) {
      this.#isEditing = false;
      this.#adopt();
    }
    return refusal;
  }

  #adopt() {
    this.list = JSON.parse(this.#known);
    this.#fill();
  }

  async #add() {
    let number = 1;
    while (this.list.some(({ name }) => name === `zone ${number}`)) number++;
    const [x, , z] = this.stage().orbit.target;
    const around = (middle) => [snapped(middle - 0.5), snapped(middle + 0.5)];
    const bounds = { x: around(x), y: [null, null], z: around(z) };
    this.list.push({ name: `zone ${number}`, ...bounds, joint: "pelvis" });
    const refusal = await this.commit();
    if (refusal) this.onError(refusal);
  }

  /** Forms are kept rather than made again, so that the keyboard's focus stays where it is. */
  #fill() {
    const forms = byId("zone-list");
    while (forms.children.length > this.list.length) forms.lastChild.remove();
    while (forms.children.length < this.list.length) forms.append(this.#form());
    this.list.forEach((zone, n) => {
      const values = [zone.name, zone.joint, ...zone.x, ...zone.y, ...zone.z];
      forms.children[n].ariaLabel = zone.name;
      forms.children[n].querySelectorAll("input, select").forEach((field, k) => {
        const text = `${values[k] ?? ""}`;
        if (field.dataset.shown === text) return;
        field.value = field.dataset.shown = text;
        field.dispatchEvent(new Event("filled"));
      });
    });
    this.#offerSaving();
    queueMicrotask(() => this.stage().redraw());
  }

  #offerSaving() {
    const hasFault = byId("zone-list").querySelector("[aria-invalid=true]");
    byId("save-zones").disabled = !this.list.length || Boolean(hasFault);
  }

  #form() {
    const form = element("fieldset");
    const place = () => [...form.parentNode.children].indexOf(form);
    const refusal = element("p", { role: "alert", hidden: true });
    const change = async (values) => {
      Object.assign(this.list[place()], values);
      const error = await this.commit();
      Object.assign(refusal, { textContent: error?.message ?? "", hidden: !error });
    };
    const name = element("input", { type: "text", className: "wide", ariaLabel: "Name" });
    name.onchange = () => change({ name: name.value });
    const joint = element("select", { className: "wide", ariaLabel: "What enters" });
    joint.onchange = () => change({ joint: joint.value });
    offer(joint, [
      ...constants.joints.map((each) => [each, spaced(each)]),
      ...EITHER.map((each) => [each, `either ${each}`]),
    ]);
    const onclick = () => {
      this.list.splice(place(), 1);
      form.remove();
      this.commit();
    };
    form.append(
      ...[element("span", {}, "Name"), name, refusal, element("span", {}, "Joint"), joint],
      ...Object.keys(AXES).flatMap((axis) => this.#bounds(axis, change)),
      element("button", { onclick }, "Remove"),
    );
    return form;
  }

  /** One axis's row. What is typed stays there, but reaches the zone only once both are right. */
  #bounds(axis, change) {
    const note = element("p", { role: "alert", hidden: true });
    const fields = ["Least", "Greatest"].map((end) =>
      element("input", { type: "text", ariaLabel: `${end} ${axis}`, placeholder: "open" }),
    );
    const check = () => {
      const fault = faultIn(fields, axis);
      Object.assign(note, { textContent: `Not applied. ${fault}`, hidden: !fault });
      for (const field of fields) field.ariaInvalid = `${Boolean(fault)}`;
      this.#offerSaving();
      return !fault;
    };
    for (const field of fields) {
      field.addEventListener("filled", check);
      field.onchange = () => check() && change({ [axis]: fields.map(boundIn) });
    }
    return [element("span", {}, AXES[axis]), ...fields, note];
  }
}
