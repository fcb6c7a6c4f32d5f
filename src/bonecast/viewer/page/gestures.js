// Teaching gestures, by marking examples or performing them, and the list of those that are known.

import { call, callForFile } from "./api.js";
import { byId, clamp, counted, element, reveal, saveFile, write } from "./dom.js";

const SHORTEST = 0.2; // seconds. A shorter drag is a click
const HELD = { either: null, movement: false, pose: true };

const wordsFor = ([start, end]) => `${start.toFixed(2)} to ${end.toFixed(2)} s`;
const inOrder = (a, b) => [Math.min(a, b), Math.max(a, b)];

export class Gestures {
  #spans = [];
  #from = null; // the seconds at which the example that is being marked was begun
  #source = null;
  #known = []; // the viewer's
  #refusal = "";

  /** `update` fetches the viewer's state. */
  constructor(player, update, onError) {
    Object.assign(this, { player, update, onError });
    byId("gestures").ontoggle = () => player.source && this.#showMarking();
    byId("mark").onclick = () => this.#mark(player.seconds);
    byId("teach").onsubmit = (event) => {
      event.preventDefault();
      this.#teach();
    };
    byId("cancel-lesson").onclick = () => call("cancel").then(update, onError);
    const strip = byId("marking");
    strip.onpointerdown = (event) => {
      if (event.button !== 0) return;
      strip.setPointerCapture(event.pointerId);
      this.#from = null;
      this.#mark(this.#seek(event));
    };
    strip.onpointermove = (event) => strip.hasPointerCapture(event.pointerId) && this.#seek(event);
    strip.onpointerup = (event) => this.#from !== null && this.#mark(this.#seek(event));
  }

  /** Takes the viewer's state, and tells whether its gestures or their events have changed. */
  showSource({ source, isLive, isStills, gestures, lesson, remarks }) {
    if (source !== this.#source) [this.#spans, this.#from, this.#refusal] = [[], null, ""];
    this.#source = source;
    reveal("#gestures", !isStills);
    reveal(".performed", isLive);
    reveal(".marked", !isLive);
    write("learn", isLive ? "Start the countdown" : "Learn");
    write("remarks", this.#refusal || remarks.join(". "));
    reveal("#lesson", lesson);
    if (lesson) {
      const { name, take, takes, cue } = lesson;
      write("take", take > takes ? name : `${name}: take ${take} of ${takes}`);
      write("cue", take > takes ? "Learning..." : cue);
    }
    const before = this.#known;
    const differ = (key) => `${gestures.map(key)}` !== `${before.map(key)}`;
    this.#known = gestures;
    const areNew = differ(({ words }) => words);
    if (areNew) byId("taught").replaceChildren(...gestures.map(this.#row, this));
    gestures.forEach(({ count }, n) => write(`fired-${n}`, `Fired ${counted(count, "time")}`));
    this.#showMarking();
    return areNew || differ(({ count }) => count);
  }

  /** For each change of the player's. */
  showPlayer() {
    const { frame, source } = this.player;
    source.gestures.forEach(({ name }, n) => {
      const isFiring = Boolean(frame?.events.some((event) => event.name === name));
      byId("taught").children[n]?.classList.toggle("firing", isFiring);
    });
    if (this.#from !== null) this.#showMarking();
  }

  #row({ name, words }, n) {
    const button = (text, onclick) =>
      element("button", { ariaLabel: `${text} ${name}`, onclick }, text);
    const save = () =>
      callForFile("gesture_file", { name }).then((file) => saveFile(...file), this.onError);
    const forget = () => call("forget", { name }).then(this.update, this.onError);
    const fired = element("span", { id: `fired-${n}` });
    const bar = [fired, button("Save", save), button("Forget", forget)];
    return element("li", {}, words, element("div", { className: "bar" }, ...bar));
  }

  /** Goes to the time under a pointer, and gives that. */
  #seek({ clientX }) {
    const { start, end } = this.player.source;
    const { left, width } = byId("marking").getBoundingClientRect();
    const seconds = start + (end - start) * clamp((clientX - left) / width, 0, 1);
    this.player.seek(seconds);
    return seconds;
  }

  /** Begins an example, or ends the one that was begun. */
  #mark(seconds) {
    if (this.#from !== null && Math.abs(seconds - this.#from) >= SHORTEST) {
      this.#spans.push(inOrder(this.#from, seconds));
    }
    this.#from = this.#from === null ? seconds : null;
    this.#showMarking();
  }

  #showMarking() {
    const { source, seconds } = this.player;
    reveal("#marking", byId("gestures").open && !source.isLive && !source.isStills);
    write("mark", this.#from === null ? "Start an example here" : "End it here");
    const begun = this.#from === null ? [] : [inOrder(this.#from, seconds)];
    const percent = (time) => `${(100 * time) / (source.end - source.start)}%`;
    const bands = [...this.#spans, ...begun].map(([start, end]) =>
      element("div", { style: { left: percent(start - source.start), width: percent(end - start) } }),
    );
    byId("marking").replaceChildren(...(bands.length ? bands : ["Drag here to mark an example"]));
    if (byId("examples").children.length === this.#spans.length) return; // so the focus stays
    byId("examples").replaceChildren(
      ...this.#spans.map((span, n) => {
        const onclick = () => {
          this.#spans.splice(n, 1);
          this.#showMarking();
        };
        const properties = { type: "button", ariaLabel: `Remove ${wordsFor(span)}`, onclick };
        const remove = element("button", properties, "Remove");
        return element("li", { className: "bar" }, element("span", {}, wordsFor(span)), remove);
      }),
    );
  }

  async #teach() {
    const { isLive } = this.player.source;
    const gesture = { name: byId("gesture-name").value.trim(), held: HELD[byId("held").value] };
    const [takes, seconds] = ["takes", "take-seconds"].map((id) => byId(id).valueAsNumber);
    byId("learn").disabled = true;
    try {
      if (isLive) {
        await call("perform", { ...gesture, takes, seconds });
        this.player.play(true);
        scrollTo(0, 0);
      } else if (this.#spans.length) {
        await call("learn", { ...gesture, spans: this.#spans });
        this.#spans = [];
      } else throw new Error("mark an example first");
      this.#refusal = "";
    } catch (error) {
      this.#refusal = `Not learned: ${error.message}`;
    }
    await this.update();
    byId("learn").disabled = false;
  }
}
