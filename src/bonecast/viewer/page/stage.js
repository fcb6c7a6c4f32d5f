// The 3D view: the floor, the points, the cameras and the people.

import { constants } from "./api.js";
import { Cloud } from "./cloud.js";
import { element } from "./dom.js";
import { listenForDrags } from "./drags.js";
import { Orbit } from "./orbit.js";
import { BRIGHT, NIGHT, Pen } from "./pen.js";
import { drawSkeleton } from "./skeleton.js";
import { drawZone, gripOn } from "./zone_boxes.js";

const [SQUARE, GRID_REACH] = [0.5, 6]; // metres
const [CAMERA, TROUBLE, TRAIL] = ["#a9b7d4", "#ff8f85", "#d6aaff"];
const NEAREST_CAMERA = 2; // metres from the eye, within which one would cover the people
const LABELLED_ARROW = 30; // the least pixels
const LEAST_PICTURE = 640; // pixels across

export class Stage {
  orbit = new Orbit();
  #cloud = new Cloud();
  #frame = null;
  #display = null;
  #shownAt = 0;
  #animation = 0;
  #isHeld = false;
  #firstView = null;

  /** While `follow` is ticked the view keeps everybody in it, and with `rig` the cameras too. */
  constructor(canvas, { follow, rig }, zones) {
    Object.assign(this, { canvas, follow, rig, zones });
    follow.addEventListener("change", () => this.#reframe());
    new ResizeObserver(() => this.#resize()).observe(canvas);
    const freely =
      (act) =>
      (...amounts) => {
        follow.checked = false;
        act(...amounts);
        this.redraw();
      };
    listenForDrags(canvas, {
      turn: (right, down) => {
        this.orbit.turn(right, down);
        this.#reframe();
      },
      move: freely((right, down) => this.orbit.move(right, down)),
      zoom: freely((factor) => this.orbit.zoom(factor)),
      grab: (x, y) => this.#grab(x, y),
    });
  }

  /** Forget the last source. The next is seen from any `view` that is given. */
  clear(view) {
    this.#frame = null;
    this.#firstView = view;
    this.follow.checked = true;
    this.redraw();
  }

  /** With `isPlaying` the view eases after the people, and otherwise it jumps. */
  show(frame, { points, meshes: [faces, ...vertices] }, display, isPlaying) {
    const [isFirst, now] = [this.#frame === null, performance.now()];
    const hasNewFloor = frame.hasFloor !== this.#frame?.hasFloor;
    this.#frame = frame;
    this.#display = display;
    const meshes = frame.bodies
      .filter((body) => body.hasMesh)
      .map((body, n) => ({
        faces: new Uint16Array(faces),
        vertices: new Float32Array(vertices[n]),
        colour: constants.personColours[body.colour],
      }));
    this.#cloud.fill(points, frame.origin, meshes);
    this.orbit.isMirrored = display.mirror;
    if (isFirst) this.orbit.standBeside(frame.pitch);
    if (isFirst) Object.assign(this.orbit, this.#firstView);
    if (hasNewFloor && this.follow.checked) this.orbit.frame(this.#cloud.sample());
    this.#reframe(isPlaying && !hasNewFloor ? (now - this.#shownAt) / 1000 : Infinity);
    this.#shownAt = now;
  }

  get view() {
    const { target, distance, yaw, pitch } = this.orbit;
    return this.#frame && { target, distance, yaw, pitch };
  }

  /** A PNG of what it shows, drawn larger if the view is a small one. */
  picture() {
    const scale = Math.max(LEAST_PICTURE / this.orbit.width, 1);
    const enlarged = ({ width, height }) => ({
      width: Math.round(scale * width),
      height: Math.round(scale * height),
    });
    const canvas = element("canvas", enlarged(this.canvas));
    this.#draw(canvas, Object.assign(new Orbit(), this.orbit, enlarged(this.orbit)));
    return new Promise((give) => canvas.toBlob(give));
  }

  redraw() {
    cancelAnimationFrame(this.#animation);
    this.#animation = requestAnimationFrame(() => this.#draw(this.canvas, this.orbit));
  }

  get #framesCameras() {
    return this.rig.checked && (this.#frame.cameras.length > 1 || this.#frame.trail.length > 0);
  }

  #grab(x, y) {
    const { orbit, zones } = this;
    if (!zones.areEditable) return null;
    const drag = zones.list.map((zone) => gripOn(zone, orbit, x, y)).findLast(Boolean);
    if (!drag) return null;
    this.#isHeld = true;
    return {
      moveTo: (...pixel) => {
        drag(...pixel);
        zones.edit();
      },
      drop: () => {
        this.#isHeld = false;
        zones.commit();
      },
    };
  }

  #resize() {
    const { canvas, orbit } = this;
    if (!canvas.clientWidth || !canvas.clientHeight) return;
    [orbit.width, orbit.height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = Math.round(orbit.width * devicePixelRatio);
    canvas.height = Math.round(orbit.height * devicePixelRatio);
    this.#reframe();
  }

  #reframe(seconds) {
    if (this.#frame && this.follow.checked && !this.#isHeld) {
      const points = this.#frame.bodies.flatMap((body) => [
        ...body.joints,
        ...(body.paths?.map((path) => path.at(-1)) ?? []),
      ]);
      const { cameras, trail } = this.#frame;
      if (this.#framesCameras) points.push(...cameras.map(({ pyramid }) => pyramid[0]), ...trail);
      this.orbit.frame(
        points.filter((point) => !point.includes(null)),
        seconds,
      );
    }
    this.redraw();
  }

  #draw(canvas, orbit) {
    const frame = this.#frame;
    const context = canvas.getContext("2d", { alpha: false });
    context.setTransform(canvas.width / orbit.width, 0, 0, canvas.height / orbit.height, 0, 0);
    context.fillStyle = NIGHT;
    context.fillRect(0, 0, orbit.width, orbit.height);
    if (!frame) return;
    const pen = new Pen(context, orbit.width);
    if (frame.hasFloor) this.#drawFloor(pen, orbit);
    this.#cloud.draw(context, orbit);
    this.#drawCameras(pen, orbit);
    for (const zone of frame.hasFloor ? this.zones.list : []) {
      drawZone(pen, orbit, zone, frame.occupied.includes(zone.name), this.zones.areEditable);
    }
    const depth = (body) => orbit.project(body.joints[0])?.depth ?? 0;
    const [longest] = frame.bodies
      .toSorted((a, b) => depth(b) - depth(a))
      .map((body) => drawSkeleton(pen, orbit, body, frame.events, this.#display))
      .sort((a, b) => b.length - a.length);
    if (longest?.length > LABELLED_ARROW) {
      pen.label(longest.tip, 10, `in ${this.#display.ahead} s`, BRIGHT);
    }
  }

  #drawFloor(pen, orbit) {
    const [x, , z] = orbit.target.map(Math.round);
    const [left, right, far, near] = [
      x - GRID_REACH,
      x + GRID_REACH,
      z - GRID_REACH,
      z + GRID_REACH,
    ];
    for (let offset = -GRID_REACH; offset <= GRID_REACH; offset += SQUARE) {
      const colour = Number.isInteger(offset) ? "#2a344a" : "#1d2434";
      pen.line(orbit.projectLine([x + offset, 0, far], [x + offset, 0, near]), 1, colour);
      pen.line(orbit.projectLine([left, 0, z + offset], [right, 0, z + offset]), 1, colour);
    }
  }

  #drawCameras(pen, orbit) {
    const { trail } = this.#frame;
    trail.slice(1).forEach((place, n) => pen.line(orbit.projectLine(trail[n], place), 2, TRAIL));
    for (const { name, trouble, pyramid } of this.#frame.cameras) {
      const [apex, ...corners] = pyramid.map((point) => orbit.project(point));
      if (!apex || (apex.depth < NEAREST_CAMERA && !this.#framesCameras)) continue;
      const colour = trouble ? TROUBLE : CAMERA;
      pen.line([...corners, corners[0]], 1.2, colour);
      for (const corner of corners) pen.line([apex, corner], 1.2, colour);
      pen.label(apex, -22, trouble ? `${name} ${trouble}` : name, colour);
    }
  }
}
