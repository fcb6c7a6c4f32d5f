// Lines, dots and words at places that `Orbit.project` gives. A null place draws nothing.

export const NIGHT = "#0e1118";
export const BRIGHT = "#eef1f7";

const ARROW_HEAD = 9; // pixels

export class Pen {
  constructor(context, width) {
    Object.assign(this, { context, width });
    Object.assign(context, { lineCap: "round", lineJoin: "round", textAlign: "center" });
  }

  line(places, width, colour, dashes = []) {
    if (!this.#trace(places)) return;
    Object.assign(this.context, { lineWidth: width, strokeStyle: colour });
    this.context.setLineDash(dashes);
    this.context.stroke();
  }

  shape(places, colour) {
    if (!this.#trace(places)) return;
    this.context.fillStyle = colour;
    this.context.fill();
  }

  /** A thin dashed line with a head. Gives its length, or 0 if it is too short to draw. */
  arrow(places, colour) {
    if (places.includes(null)) return 0;
    const [first, tip, before] = [places[0], places.at(-1), places.at(-3)];
    const length = Math.hypot(tip.x - first.x, tip.y - first.y);
    if (length < 1.5 * ARROW_HEAD) return 0;
    const heading = Math.atan2(tip.y - before.y, tip.x - before.x);
    const corners = [-0.4, 0.4].map((turn) => ({
      x: tip.x - ARROW_HEAD * Math.cos(heading + turn),
      y: tip.y - ARROW_HEAD * Math.sin(heading + turn),
    }));
    this.line(places, 1.5, colour, [4, 4]);
    this.shape([tip, ...corners], colour);
    return length;
  }

  dot(place, radius, colour) {
    this.ellipse(place, radius, radius, 0, colour);
  }

  ring(place, radius, colour) {
    if (!place) return;
    this.context.beginPath();
    this.context.arc(place.x, place.y, radius, 0, 2 * Math.PI);
    Object.assign(this.context, { lineWidth: 2, strokeStyle: colour });
    this.context.setLineDash([]);
    this.context.stroke();
  }

  square(place, radius, colour) {
    if (!place) return;
    this.context.fillStyle = colour;
    this.context.fillRect(place.x - radius, place.y - radius, 2 * radius, 2 * radius);
  }

  ellipse(place, long, short, angle, colour) {
    if (!place) return;
    this.context.beginPath();
    this.context.ellipse(place.x, place.y, long, short, angle, 0, 2 * Math.PI);
    this.context.fillStyle = colour;
    this.context.fill();
  }

  /** Words so many pixels above a place, kept inside the canvas. */
  label(place, above, text, colour, size = 13) {
    if (!place) return;
    const { context, width } = this;
    context.font = `600 ${size}px system-ui, sans-serif`;
    Object.assign(context, { lineWidth: 4, strokeStyle: NIGHT, fillStyle: colour });
    const half = context.measureText(text).width / 2 + 4;
    if (place.x < 0 || place.x > width) return;
    const x = Math.min(Math.max(place.x, half), width - half);
    context.setLineDash([]);
    context.strokeText(text, x, place.y - above);
    context.fillText(text, x, place.y - above);
  }

  #trace(places) {
    if (!places || places.includes(null)) return false;
    this.context.beginPath();
    for (const { x, y } of places) this.context.lineTo(x, y);
    return true;
  }
}
