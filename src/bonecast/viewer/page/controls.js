// The controls whose values make up a `Display`: see frames.py.

import { constants } from "./api.js";
import { byId, offer, reveal, spaced, write } from "./dom.js";

const SWITCHES = ["ghost", "mirror", "points", "color", "mesh", "uncertainty"];
const CHOICES = ["method", "layer", "part", "joint", "angle"];
const WIDEST_PICTURE = 640; // pixels
const LETTERS = 17; // pixels on the screen, of words in the camera's view
const LAYER_KEYS = {
  depth: "What the camera sees. Nearer is brighter.",
  parts: "Each colour is the body part that a pixel most likely shows.",
  probability: "The chance that a pixel shows this part, from violet up to yellow.",
  index: "Each person's pixels, in their colour.",
  color: "What the colour camera sees. Tracking does not use it.",
  cutout: "The colour picture's people, cut out by their depth.",
};
const COLOR_LAYERS = ["color", "cutout"];

export class Controls {
  /** Each method keeps its own. */
  decays = { ...constants.decays };

  constructor(onChange) {
    const named = (names) => names.map((name) => [name, spaced(name)]);
    offer(
      byId("method"),
      constants.methods.map((name) => [name, name]),
    );
    offer(byId("part"), named(constants.parts));
    offer(byId("joint"), named(constants.joints));
    offer(byId("angle"), named(constants.angles));
    const { display } = constants;
    for (const name of SWITCHES) byId(name).checked = display[name];
    for (const name of CHOICES) byId(name).value = display[name];
    const step = Math.round(100 * display.ahead) / 100 === display.ahead ? 0.01 : 0.001;
    Object.assign(byId("ahead"), { max: Math.max(display.ahead, 1), step, value: display.ahead });
    for (const name of [...SWITCHES, ...CHOICES, "ahead", "decay", "person", "tells", "rig"]) {
      byId(name).oninput = () => {
        if (name === "decay") this.decays[byId("method").value] = byId("decay").valueAsNumber;
        this.#explain();
        onChange();
      };
    }
    this.#explain();
  }

  get display() {
    const shown = byId("picture").clientWidth;
    const width = Math.round(shown * devicePixelRatio);
    return {
      ...Object.fromEntries(SWITCHES.map((name) => [name, byId(name).checked])),
      ...Object.fromEntries(CHOICES.map((name) => [name, byId(name).value])),
      ahead: byId("ahead").valueAsNumber,
      decays: this.decays,
      person: byId("person").value ? Number(byId("person").value) : null,
      width: width >= 64 && width < WIDEST_PICTURE ? width : null,
      lettering: shown ? LETTERS / shown : 0,
    };
  }

  showSource({ people, hasDepth, hasColor, count }) {
    reveal(".depth", hasDepth);
    reveal("#color-row", hasColor);
    for (const option of byId("layer").options) {
      option.hidden = option.disabled = !hasColor && COLOR_LAYERS.includes(option.value);
      if (option.selected && option.disabled && count) {
        byId("layer").value = "depth";
        this.#explain();
      }
    }
    offer(byId("person"), [["", "Automatic"], ...people.map((person) => [person, person])]);
    reveal("#part-row", hasDepth && byId("layer").value === "probability");
  }

  #explain() {
    const { ahead, method, layer, ghost, uncertainty } = this.display;
    for (const each of document.querySelectorAll(".ahead")) each.textContent = `${ahead} s`;
    const decay = this.decays[method];
    reveal(".decay", decay);
    if (decay) byId("decay").value = decay;
    write("decay-value", `${decay}/s`);
    byId("uncertainty").disabled = method !== "learned";
    reveal("#key-ghost", ghost && ahead);
    reveal("#key-uncertainty", uncertainty && ahead && method === "learned");
    reveal("#part-row", layer === "probability");
    write("layer-key", LAYER_KEYS[layer]);
  }
}
