// Every method's error side by side, and curves of a joint and an angle. See plots.py.

import { call, coalesced, constants, rest } from "./api.js";
import { bar, byId, css, reveal, spaced, svgElement, write } from "./dom.js";

const [TOP, LEFT, FOOT] = [18, 32, 16]; // pixels around a plot's box
const METRES = { step: 0.1, tick: (m) => m.toFixed(1), show: (m) => `${m.toFixed(2)} m` };
const DEGREES = { step: 10, tick: (d) => d.toFixed(0), show: (d) => `${d.toFixed(0)}°` };
const LONGEST_GAP = 0.5; // seconds that a curve bridges
const PAUSE = 0.25; // seconds between updates while playing
const OFFLINE =
  "These tracks were smoothed offline, so each pose draws on later frames. That would flatter " +
  "any prediction, so no errors or tells are shown.";

/** Gives a function that brings the plots up to the player's frame. */
export function plotsOf(player, onError) {
  const update = coalesced(async () => {
    const { frame, source } = player;
    const isWanted = byId("plots").open || byId("prediction").open;
    if (!source || byId("watch").hidden || !isWanted) return;
    const display = player.display();
    const plots = frame && (await call("plots", { position: frame.position, display }));
    if (byId("watch").hidden) return;
    reveal("#no-plot", !plots);
    write("no-plot", plots ? "" : whyNone(player, display));
    write("plots-person", plots ? `of person ${plots.person}` : "");
    showErrors(plots, display);
    showCurves(plots, display);
    if (player.isPlaying) await rest(PAUSE);
  }, onError);
  byId("plots").ontoggle = byId("prediction").ontoggle = update;
  new ResizeObserver(update).observe(byId("plots"));
  return update;
}

function whyNone({ source, frame }, display) {
  if (source.isOver && !source.most) return "Nobody was found, so there is nothing to plot.";
  if (source.isOver && source.count === 1) return "One frame shows no movement to plot.";
  if (source.isStills) return "Unrelated stills show no movement to plot.";
  if (!frame) return "Waiting for the first frame.";
  const ids = frame.bodies.map((body) => body.id);
  if (display.person === null ? ids.length : ids.includes(display.person)) {
    return "This is the person's first frame. Play, or step forward.";
  }
  return `${display.person === null ? "Nobody is" : `Person ${display.person} is not`} in view.`;
}

function showErrors(plots, { ahead, joint, method }) {
  const errors = Object.entries(plots?.errors ?? {});
  const worst = Math.max(...errors.map(([, error]) => error)) || 1;
  byId("errors").replaceChildren(
    ...errors.map(([name, error]) => {
      const className = name === method ? "chosen" : "";
      return bar(name, error / worst, `${(100 * error).toFixed(1)} cm`, { className });
    }),
  );
  if (!plots) return write("errors-key", "");
  if (plots.isOffline) return write("errors-key", OFFLINE);
  const [from, to] = plots.judged?.map((seconds) => seconds.toFixed(2)) ?? [];
  const whose = `person ${plots.person}'s ${spaced(joint)}`;
  write(
    "errors-key",
    errors.length
      ? `How far each method was off, on average, for ${whose} ${ahead} s ahead, where it was ` +
          `seen. Predictions made from ${from} to ${to} s.`
      : `Errors show once the camera sees ${whose}, ${ahead} s after a prediction.`,
  );
}

function showCurves(plots, { ahead }) {
  const svgs = byId("plotted").querySelectorAll("svg");
  for (const svg of svgs) svg.replaceChildren();
  if (!plots || !byId("plots").open) return;
  byId("plots-person").style.color = css(constants.personColours[plots.colour]);
  const curves = ["across", "up", "away"].map((name, axis) => {
    const [values, predicted] = [plots.places[axis], plots.predicted[axis]];
    return { name, values, predicted, isSeen: plots.isSeen, unit: METRES };
  });
  const { angle, isAngleSeen } = plots;
  curves.push({ name: "angle", values: angle, predicted: [], isSeen: isAngleSeen, unit: DEGREES });
  curves.forEach((curve, n) => chart(svgs[n], plots, ahead, curve));
}

function chart(svg, { times, now }, ahead, { name, values, predicted, isSeen, unit }) {
  const { width, height } = svg.getBoundingClientRect();
  const bottom = height - FOOT;
  const start = Math.max(Math.min(times[0], now - 1), now - constants.span);
  const known = [...values, ...predicted].filter((value) => value !== null);
  const [low, high] = rangeOf(known, unit.step);
  const x = (time) => LEFT + ((time - start) / (now + ahead - start)) * (width - LEFT - 1);
  const y = (value) => bottom - 2 - ((value - low) / (high - low)) * (bottom - TOP - 4);
  const text = (x, y, words, others) =>
    svgElement("text", { x, y, "text-anchor": "end", ...others }, words);
  /** One path for the steps between seen frames, and one for the others. */
  const curve = (series, later, kind) =>
    [true, false].map((wanted) => {
      const isStep = (n) =>
        n > 0 &&
        series[n] !== null &&
        series[n - 1] !== null &&
        times[n] - times[n - 1] <= LONGEST_GAP &&
        (isSeen[n] && isSeen[n - 1]) === wanted;
      const at = (n) => `${x(times[n] + later).toFixed(1)} ${y(series[n]).toFixed(1)}`;
      const step = (_, n) => (isStep(n) ? `${isStep(n - 1) ? "" : `M${at(n - 1)}`}L${at(n)}` : "");
      const look = `${kind} ${wanted ? "seen" : "inferred"}`;
      return svgElement("path", { d: series.map(step).join(""), class: look });
    });
  const last = values.at(-1);
  const value = last === null ? "" : `${isSeen.at(-1) ? "" : "inferred "}${unit.show(last)}`;
  svg.append(
    svgElement("rect", { x: LEFT, y: TOP, width: width - LEFT, height: bottom - TOP, rx: 3 }),
    text(0, 13, name, { "text-anchor": "start" }),
    text(width, 13, value, isSeen.at(-1) && { class: "value" }),
    text(LEFT - 4, TOP + 11, known.length ? unit.tick(high) : ""),
    text(LEFT - 4, bottom - 1, known.length ? unit.tick(low) : ""),
    ...curve(predicted, ahead, "predicted"),
    ...curve(values, 0, "tracked"),
    svgElement("path", { d: `M${x(now)} ${TOP}V${bottom}`, class: "now" }),
    text(LEFT, height - 3, `${(now - start).toFixed(1)} s ago`, { "text-anchor": "start" }),
    text(Math.max(x(now), LEFT + 100), height - 3, "now"),
  );
}

/** The least and the greatest of a scale for these values: whole steps, and at least two. */
function rangeOf(values, step) {
  const high = Math.ceil(Math.max(...values) / step);
  return [Math.min(Math.floor(Math.min(...values) / step), high - 2) * step, high * step];
}
