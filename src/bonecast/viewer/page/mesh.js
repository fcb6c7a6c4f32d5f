// A body's mesh, drawn into the same depth buffer as the points.

import { dot } from "./orbit.js";

const NEAREST = 0.3; // metres
const [AMBIENT, DIFFUSE] = [0.22, 0.55]; // of the person's colour, so that their bones stand out
const TO_THE_LIGHT = [-0.35, -0.5, -0.79]; // right, down and away

/** `pixels` are RGBA and `depths` millimetres, each of the orbit's size. */
export function drawMesh({ vertices, faces, colour }, orbit, pixels, depths) {
  const { width, height, focal, axes, eye } = orbit;
  const places = [];
  for (let at = 0; at < vertices.length; at += 3) {
    const offset = eye.map((metres, axis) => vertices[at + axis] - metres);
    places.push(axes.map((axis) => dot(axis, offset)));
  }
  const lights = lightOn(places, faces, orbit.isMirrored);
  const corners = places.map(([right, down, depth], n) => ({
    x: width / 2 + (right * focal) / depth,
    y: height / 2 + (down * focal) / depth,
    depth,
    light: lights[n],
  }));
  const [red, green, blue] = colour;
  for (let at = 0; at < faces.length; at += 3) {
    const [a, b, c] = [corners[faces[at]], corners[faces[at + 1]], corners[faces[at + 2]]];
    if (!(Math.min(a.depth, b.depth, c.depth) > NEAREST)) continue;
    const area = (b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y);
    const left = Math.max(Math.ceil(Math.min(a.x, b.x, c.x)), 0);
    const right = Math.min(Math.max(a.x, b.x, c.x), width - 1);
    const bottom = Math.min(Math.max(a.y, b.y, c.y), height - 1);
    for (let y = Math.max(Math.ceil(Math.min(a.y, b.y, c.y)), 0); y <= bottom; y++) {
      for (let x = left; x <= right; x++) {
        const u = ((b.x - x) * (c.y - y) - (c.x - x) * (b.y - y)) / area;
        const v = ((c.x - x) * (a.y - y) - (a.x - x) * (c.y - y)) / area;
        const w = 1 - u - v;
        const depth = 1000 * (u * a.depth + v * b.depth + w * c.depth);
        if (!(u >= 0 && v >= 0 && w >= 0 && depth < depths[y * width + x])) continue;
        const light = u * a.light + v * b.light + w * c.light;
        depths[y * width + x] = depth;
        pixels[y * width + x] =
          (255 << 24) | ((blue * light) << 16) | ((green * light) << 8) | (red * light);
      }
    }
  }
}

/** How bright each vertex is, by the mean normal of its faces. */
function lightOn(places, faces, isMirrored) {
  const normals = places.map(() => [0, 0, 0]);
  for (let at = 0; at < faces.length; at += 3) {
    const [a, b, c] = [places[faces[at]], places[faces[at + 1]], places[faces[at + 2]]];
    for (let axis = 0; axis < 3; axis++) {
      const [i, k] = [(axis + 1) % 3, (axis + 2) % 3];
      const across = (b[i] - a[i]) * (c[k] - a[k]) - (b[k] - a[k]) * (c[i] - a[i]);
      for (let n = at; n < at + 3; n++) normals[faces[n]][axis] += isMirrored ? -across : across;
    }
  }
  const facing = (normal) => dot(normal, TO_THE_LIGHT) / Math.hypot(...normal) || 0;
  return normals.map((normal) => AMBIENT + DIFFUSE * Math.max(facing(normal), 0));
}
