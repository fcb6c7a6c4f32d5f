// The depth's points and any meshes, drawn with a depth buffer. It needs no GPU.

import { drawMesh } from "./mesh.js";
import { dot } from "./orbit.js";

const FIELDS = 6; // 16-bit numbers in a point: see `POINT` in cloud.py
const FILL = 1.45; // of a point's width. Less leaves cracks in surfaces, and more blurs their edges
const WIDEST = 12; // pixels
const SAMPLED = 200; // points that stand for the whole room

export class Cloud {
  #canvas = document.createElement("canvas");
  #image = null;
  #depths = null;
  #numbers = new Int16Array();
  #colours = new Uint32Array();
  #origin = [0, 0, 0];
  #meshes = [];

  /** The points count from an `origin`. */
  fill(buffer, origin, meshes) {
    [this.#origin, this.#meshes] = [origin, meshes];
    this.#numbers = new Int16Array(buffer);
    this.#colours = new Uint32Array(buffer);
  }

  /** A few of the points, in metres, without the farthest third. */
  sample() {
    const [numbers, places] = [this.#numbers, []];
    const step = FIELDS * Math.ceil(numbers.length / FIELDS / SAMPLED);
    for (let at = 0; at < numbers.length; at += step) {
      places.push([0, 1, 2].map((axis) => numbers[at + axis] / 1000));
    }
    places.sort((a, b) => dot(a, a) - dot(b, b));
    const nearest = places.slice(0, Math.ceil((2 * places.length) / 3));
    return nearest.map((place) => place.map((metres, axis) => metres + this.#origin[axis]));
  }

  draw(context, orbit) {
    const [numbers, colours] = [this.#numbers, this.#colours];
    if (!numbers.length && !this.#meshes.length) return;
    const { width, height, focal } = orbit;
    if (this.#image?.width !== width || this.#image.height !== height) {
      Object.assign(this.#canvas, { width, height });
      this.#image = new ImageData(width, height);
      this.#depths = new Float32Array(width * height);
    }
    const pixels = new Uint32Array(this.#image.data.buffer).fill(0);
    const depths = this.#depths.fill(Infinity);
    const [[rx, ry, rz], [dx, dy, dz], [ax, ay, az]] = orbit.axes;
    const [ex, ey, ez] = orbit.eye.map((metres, axis) => 1000 * (metres - this.#origin[axis]));
    for (let at = 0; at < numbers.length; at += FIELDS) {
      const x = numbers[at] - ex;
      const y = numbers[at + 1] - ey;
      const z = numbers[at + 2] - ez;
      const depth = ax * x + ay * y + az * z;
      if (depth < 300) continue;
      const scale = focal / depth;
      const size = Math.min(Math.ceil(FILL * numbers[at + 3] * scale), WIDEST) || 1;
      const left = Math.round((width - size) / 2 + (rx * x + ry * y + rz * z) * scale);
      const top = Math.round((height - size) / 2 + (dx * x + dy * y + dz * z) * scale);
      if (left < 0 || top < 0 || left + size > width || top + size > height) continue;
      const colour = colours[at / 2 + 2];
      for (let row = top; row < top + size; row++) {
        for (let pixel = row * width + left, end = pixel + size; pixel < end; pixel++) {
          if (depth < depths[pixel]) {
            depths[pixel] = depth;
            pixels[pixel] = colour;
          }
        }
      }
    }
    for (const mesh of this.#meshes) drawMesh(mesh, orbit, pixels, depths);
    this.#canvas.getContext("2d").putImageData(this.#image, 0, 0);
    context.drawImage(this.#canvas, 0, 0, width, height);
  }
}
