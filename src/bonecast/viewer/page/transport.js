// The buttons that play, and the timeline of who is present when.

import { constants } from "./api.js";
import { byId, clamp, css, element, reveal, write } from "./dom.js";

const ROOMY_LANES = 6;
const [MOUSE_REACH, FINGER_REACH] = [8, 16]; // pixels from an event within which it is taken
const LEGEND = "Bars: who is in view. Diamonds: events";

const inSeconds = (seconds) => `${seconds.toFixed(2)} s`;

const titleOf = ({ person, seconds, words, count }) =>
  `Person ${person}, ${inSeconds(seconds)}: ${words}${count > 1 ? `, and ${count - 1} more` : ""}`;

const titleOfMark = ({ person, first, last, words }) =>
  `Person ${person}, ${inSeconds(first)} to ${inSeconds(last)}: ${words}`;

export class Transport {
  #drawn = "";
  #report = { run: null, marks: [] };
  #isTabbed = false; // whether the focus got where it is by the keyboard

  constructor(player) {
    this.player = player;
    byId("play").onclick = () => player.play(!player.isPlaying);
    byId("back").onclick = () => player.step(-1);
    byId("forward").onclick = () => player.step(1);
    byId("speed").oninput = (event) => (player.speed = Number(event.target.value));
    byId("time").oninput = (event) => player.seek(event.target.valueAsNumber);
    byId("seconds").onfocus = () => player.play(false);
    byId("seconds").onchange = ({ target }) => target.value && player.seek(target.valueAsNumber);
    byId("seconds").onkeydown = ({ key, target }) => {
      if (key === "Enter") target.blur(); // so that the arrows step
    };
    byId("seconds").onblur = () => player.onChange();
    byId("lanes").onpointerdown = byId("lanes").onpointermove = (event) => this.#point(event);
    byId("lanes").onpointerleave = () => this.#single(null);
    document.addEventListener("pointerdown", () => (this.#isTabbed = false));
    document.addEventListener("keydown", (event) => this.#press(event), { capture: true });
  }

  /** For each change of the viewer's state. */
  showSource(source) {
    const { start, end } = source;
    reveal(".stored", !source.isLive);
    reveal("#tracking", !source.isOver && !source.isLive);
    const done = source.total ? source.count / source.total : source.tracked / end;
    if (done < 1) byId("progress").value = done;
    else byId("progress").removeAttribute("value");
    Object.assign(byId("time"), { min: start, max: end });
    write("first", inSeconds(start));
    write("last", inSeconds(end));
    const drawn = `${source.source} ${source.run} ${source.count} ${end} ${JSON.stringify(source.events)}`;
    if (drawn !== this.#drawn) this.#drawLanes(source);
    this.#drawn = drawn;
  }

  /** Takes a report's marks, which last for as long as the run that it was made of. */
  showMarks({ run }, marks) {
    this.#report = { run, marks };
    this.#drawLanes(this.player.source);
    this.player.onChange();
  }

  /** For each change of the player's. */
  showPlayer(isReachable) {
    const { frame, source, seconds, isPlaying, isWaiting, rates, canPlay } = this.player;
    write("play", isPlaying ? "Pause" : "Play");
    for (const id of ["play", "back", "forward"]) byId(id).disabled = !canPlay;
    byId("time").value = seconds;
    byId("time").ariaValueText = `${inSeconds(seconds)}, frame ${frame?.index ?? 0}`;
    if (document.activeElement !== byId("seconds")) byId("seconds").value = seconds.toFixed(3);
    byId("playhead").style.setProperty("--now", clamp(this.#share(seconds), 0, 1));
    write("index", frame ? `Frame ${frame.index}` : "");
    let rate = rates ? `${rates[0].toFixed(0)} fps, ${rates[1].toFixed(0)} shown` : "playing";
    if (!isPlaying) rate = "paused";
    if (!frame && source.count) rate = "loading";
    if (isWaiting || source.isMissing) rate = "waiting";
    write("rate", `(${isReachable ? rate : "stopped"})`);
    const latest = frame?.events.filter((event) => event.seconds === frame.events.at(-1).seconds);
    const present = this.#marks.filter(({ first, last }) => first <= seconds && seconds <= last);
    const titles = [...present.map(titleOfMark), ...(latest ?? []).map(titleOf)];
    write("events", titles.join(". ") || LEGEND);
    byId("events").classList.toggle("named", titles.length > 0);
    byId("people").replaceChildren(
      ...(frame?.bodies ?? [])
        .toSorted((a, b) => a.id - b.id)
        .map((body) => {
          const style = { background: css(constants.personColours[body.colour]) };
          return element("li", { style, title: `Person ${body.id} is in view` }, body.id);
        }),
    );
  }

  get #marks() {
    const { run, start } = this.player.source;
    return run === this.#report.run ? this.#report.marks.filter(({ last }) => last >= start) : [];
  }

  #share(seconds) {
    const { start, end } = this.player.source;
    return (seconds - start) / (end - start || 1);
  }

  /** People in view never share a colour, so each colour has a lane, and one for any marks. */
  #drawLanes({ stays, events, gestures, tracked, isOver }) {
    const colourOf = (person, seconds) =>
      stays.findLast((stay) => stay.person === person && stay.first <= seconds)?.colour;
    const marks = this.#marks.map((mark) => ({
      ...mark,
      colour: colourOf(mark.person, mark.last) ?? 0,
    }));
    const lanesOf = (list, below) => list.map(({ colour }) => colour + below);
    const rows = [...new Set([...lanesOf(stays, 0), ...lanesOf(marks, 0.5)])].sort((a, b) => a - b);
    const lanes = byId("lanes");
    lanes.style.setProperty("--lanes", rows.length || 1);
    lanes.style.setProperty("--tracked", `${isOver ? 100 : 100 * this.#share(tracked)}%`);
    lanes.classList.toggle("crowded", rows.length > ROOMY_LANES);
    const bar = ({ colour, first, last }, below, className, title, label) => {
      const [left, right] = [Math.max(this.#share(first), 0), this.#share(last)];
      const style = {
        "--row": rows.indexOf(colour + below),
        "--colour": css(constants.personColours[colour]),
        left: `${100 * left}%`,
        width: `${100 * (right - left)}%`,
      };
      return element("div", { className, role: "listitem", title, style }, label);
    };
    lanes.replaceChildren(
      ...stays.map((stay) => {
        const title = `Person ${stay.person}, ${inSeconds(stay.first)} to ${inSeconds(stay.last)}`;
        return bar(stay, 0, "stay", title, stay.person);
      }),
      ...marks.map((mark) => bar(mark, 0.5, `mark ${mark.kind}`, titleOfMark(mark), mark.label)),
      ...events.map((event) => {
        const { seconds, person } = event;
        const colour = event.colour ?? colourOf(person, seconds);
        const title = titleOf(event);
        const style = {
          "--row": Math.max(rows.indexOf(colour), 0),
          left: `${100 * this.#share(seconds)}%`,
        };
        const className = gestures.some(({ name }) => name === event.name) ? "event taught" : "event";
        return element("div", { className, role: "listitem", title, style, seconds });
      }),
    );
  }

  /** A press on an event goes to its frame. Anywhere else it starts a drag through time. */
  #point(event) {
    const { start, end, isLive } = this.player.source;
    const lanes = event.currentTarget;
    const nearest = lanes.hasPointerCapture(event.pointerId) ? null : this.#eventAt(event);
    this.#single(nearest);
    if (event.buttons !== 1 || isLive) return;
    if (event.type === "pointerdown") {
      if (nearest) return this.player.seek(nearest.seconds);
      lanes.setPointerCapture(event.pointerId);
    }
    if (!lanes.hasPointerCapture(event.pointerId)) return;
    const { left, width } = lanes.getBoundingClientRect();
    this.player.seek(start + (end - start) * clamp((event.clientX - left) / width, 0, 1));
  }

  /** Diamonds can overlap, so it is the one whose middle is nearest, and not the topmost. */
  #eventAt({ clientX, clientY, pointerType }) {
    let [nearest, least] = [null, pointerType === "touch" ? FINGER_REACH : MOUSE_REACH];
    for (const diamond of byId("lanes").querySelectorAll(".event")) {
      const { x, y, width, height } = diamond.getBoundingClientRect();
      const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
      if (distance < least) [nearest, least] = [diamond, distance];
    }
    return nearest;
  }

  #single(diamond) {
    byId("lanes").querySelector(".nearest")?.classList.remove("nearest");
    diamond?.classList.add("nearest");
  }

  /** Left and right step, except in text, and on a slider or the 3D view that Tab has reached. */
  #press(event) {
    const { player } = this;
    const { target, key } = event;
    this.#isTabbed ||= key === "Tab";
    const isChord = event.ctrlKey || event.metaKey || event.altKey;
    const isTyping = target.closest("[type=text], [type=number], dialog");
    if (byId("watch").hidden || byId("watch").inert || isChord || isTyping) return;
    const isOnTime = target.id === "time";
    const isMoving = target.id === "stage" && event.shiftKey;
    const hasArrows = this.#isTabbed && target.matches("#stage, [type=range]") && !isOnTime;
    const way = { ArrowLeft: -1, ArrowRight: 1, ...(isOnTime && { ArrowDown: -1, ArrowUp: 1 }) }[
      key
    ];
    if (key === " " && !target.matches("button, summary, select, [type=checkbox]")) {
      player.play(!player.isPlaying);
    } else if (way && !player.source.isLive && !hasArrows && !isMoving) player.step(way);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }
}
