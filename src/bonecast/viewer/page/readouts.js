// What is known of the source, in words, and the small bar charts.

import { constants } from "./api.js";
import { bar, byId, counted, css, reveal, svgElement, write } from "./dom.js";

export function showSource(source) {
  document.title = `${source.name} - Bonecast`;
  write("name", source.name);
  write("findings", findings(source));
  const total = Object.values(source.stages).reduce((sum, seconds) => sum + seconds, 0);
  byId("stages").replaceChildren(
    ...Object.entries(source.stages).map(([stage, seconds]) =>
      bar(stage, seconds / total, `${(1000 * seconds).toFixed(1)} ms`),
    ),
  );
  const { isOn } = source.recorder;
  write("record", isOn ? "Stop recording" : "Record");
  byId("record").classList.toggle("recording", isOn);
}

/** In the key, each side gets its arm's colours above its leg's. */
export function showKey() {
  for (const side of ["left", "right"]) {
    const colours = constants.jointColours.filter((_, n) => constants.joints[n].startsWith(side));
    const dot = (colour, n) => {
      const [cx, cy] = [3.5 + 7 * (n % 4), n < 4 ? 3.5 : 10.5];
      return svgElement("circle", { cx, cy, r: 3.2, fill: css(colour) });
    };
    byId(`key-${side}`).append(...colours.map(dot));
  }
}

export function showFrame({ bodies, cameras, trail }) {
  reveal("#rig-row", cameras.length > 1 || trail.length);
  reveal("#key-trail", trail.length);
  if (bodies.some((body) => body.handsClosed.some((chance) => chance !== null))) {
    reveal("#key-hands", true);
  }
  const rows = bodies
    .toSorted((a, b) => a.id - b.id)
    .flatMap((body) => {
      const colour = css(constants.personColours[body.colour]);
      return Object.entries(body.chances).map(([outcome, chance]) =>
        bar(`${body.id}: ${outcome}`, chance, `${(100 * chance).toFixed(0)}%`, { colour }),
      );
    });
  if (rows.length) reveal("#tells-row", true);
  byId("chances").replaceChildren(...(byId("tells").checked ? rows : []));
}

/** What the user should know just now, if anything. */
export function noteOn({ source, seconds, isWaiting, isPlaying }) {
  const { name, isMissing, isOver, isLive, count, most, failure, recorder, tracked } = source;
  const notes = [];
  if (isWaiting && seconds - tracked > (isPlaying ? 1 : 0)) {
    notes.push(`Waiting for ${seconds.toFixed(2)} s.`);
    notes.push(`Tracking has reached ${tracked.toFixed(1)} s.`);
  }
  if (isMissing)
    notes.push(`Waiting for the ${name} camera, which sends no frames. Check its cable.`);
  if (isOver && !failure && !count) {
    notes.push("Nobody was found: this file has no rows of skeletons, and so no frames to play.");
  } else if (isOver && !failure && count === 1) {
    notes.push(
      `There is one frame, so nothing plays${most ? "" : ", and nobody was found in it"}.`,
    );
  } else if (isOver && !failure && !most) {
    notes.push(`Nobody was found in these ${count} frames.`);
  }
  const saved = `${counted(recorder.frames, "frame")} in the folder ${recorder.name}`;
  if (isLive && recorder.isOn) notes.push(`Recording: ${saved}.`);
  else if (recorder.frames) notes.push(`Recorded ${saved}.`);
  return notes.join(" ");
}

function findings({ isLive, isOver, isStills, count, most }) {
  const frames = isLive
    ? "live"
    : counted(count, isStills && count > 1 ? "unrelated still" : "frame");
  const people = most ? `up to ${counted(most, "person", "people")} at once` : "nobody found";
  return `${frames}, ${people}${isOver || isLive ? "" : " so far"}`;
}
