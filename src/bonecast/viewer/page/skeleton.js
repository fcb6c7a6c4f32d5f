// One person in the 3D view: bones and joints, and what is predicted for them.

import { constants } from "./api.js";
import { clamp, css } from "./dom.js";
import { dot } from "./orbit.js";
import { BRIGHT, NIGHT } from "./pen.js";

const { bones, jointColours, personColours } = constants;
const [HEAD, ...HANDS] = ["head", "left_hand", "right_hand"].map((name) =>
  constants.joints.indexOf(name),
);
const [BONE_WIDTH, JOINT_RADIUS, HEAD_RADIUS] = [0.032, 0.026, 0.06]; // metres
const [INFERRED, GHOST, REGION] = [0.4, 0.3, 0.13]; // opacities

const pixels = (metres, place, least) => clamp(metres * (place?.scale ?? 0), least, 6 * least);

/** With their latest of these `events`. Gives the tip and length of the longest arrow. */
export function drawSkeleton(pen, orbit, body, events, display) {
  const colour = personColours[body.colour];
  const joints = body.joints.map((joint) => orbit.project(joint));
  const ways = body.paths?.map((path) => path.map((point) => orbit.project(point))) ?? [];
  const tips = ways.map((way) => way.at(-1));
  body.regions?.forEach((region, n) => drawRegion(pen, orbit, tips[n], region, jointColours[n]));
  if (display.ghost && tips.length) {
    for (const [a, b] of bones) {
      pen.line([tips[a], tips[b]], pixels(BONE_WIDTH, tips[a], 3), css(colour, GHOST));
    }
  }
  for (const [a, b] of bones) {
    const [width, isSeen] = [pixels(BONE_WIDTH, joints[a], 3), body.seen[a] && body.seen[b]];
    if (isSeen) pen.line([joints[a], joints[b]], width + 2, NIGHT);
    pen.line([joints[a], joints[b]], width, css(colour, isSeen ? 1 : INFERRED));
  }
  joints.forEach((joint, n) => {
    const radius = n === HEAD ? pixels(HEAD_RADIUS, joint, 4) : pixels(JOINT_RADIUS, joint, 2.5);
    pen.dot(joint, radius, css(jointColours[n], body.seen[n] ? 1 : INFERRED));
  });
  body.handsClosed.forEach((chance, side) => {
    const hand = joints[HANDS[side]];
    const radius = pixels(JOINT_RADIUS, hand, 3);
    if (chance > 0.5) pen.square(hand, 1.3 * radius, BRIGHT);
    else if (chance !== null) pen.ring(hand, 2.2 * radius, BRIGHT);
  });
  const event = events.findLast(({ person }) => person === body.id);
  const words = event ? `${body.id}: ${event.words}` : body.id;
  pen.label(joints[HEAD], pixels(HEAD_RADIUS, joints[HEAD], 4) + 8, words, css(colour), 16);
  return ways
    .map((way, n) => ({ tip: tips[n], length: pen.arrow(way, css(jointColours[n])) }))
    .reduce((longest, arrow) => (arrow.length > longest.length ? arrow : longest), { length: 0 });
}

/** The outline of the ellipsoid `x' inverse(region) x = 1` around a place. */
function drawRegion(pen, orbit, place, region, colour) {
  if (!place) return;
  const [right, down] = orbit.axes;
  const between = (u, v) =>
    dot(
      u,
      region.map((row) => dot(row, v)),
    );
  const [xx, xy, yy] = [between(right, right), between(right, down), between(down, down)];
  const [mean, spread] = [(xx + yy) / 2, Math.hypot((xx - yy) / 2, xy)];
  const [long, short] = [mean + spread, Math.max(mean - spread, 0)].map(Math.sqrt);
  const angle = Math.atan2(2 * xy, xx - yy) / 2;
  pen.ellipse(place, long * place.scale, short * place.scale, angle, css(colour, REGION));
}
