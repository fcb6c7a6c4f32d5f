// What this tab keeps through a reload. It is kept under the token, so a new viewer starts afresh.

import { byId } from "./dom.js";

const KEPT = "#watch [id]:is(input, select, details)";
const DERIVED = "#time, #seconds, #decay, #smoothing, #preset, #gesture-name";

const stateOf = (control) =>
  control.type === "checkbox" ? "checked" : control.matches("details") ? "open" : "value";

/** Keeps the controls, and whatever `gather` gives, as the page goes. */
export function remember(gather) {
  addEventListener("pagehide", () => {
    const controls = [...document.querySelectorAll(`${KEPT}:not(${DERIVED})`)];
    const states = controls.map((control) => [control.id, control[stateOf(control)]]);
    sessionStorage.setItem(location.search, JSON.stringify({ states, ...gather() }));
  });
}

/** What was kept, if anything. */
export function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(location.search));
  } catch {
    return null; // the browser lets sites store nothing
  }
}

export function restoreControls({ states }) {
  for (const [id, state] of states) {
    byId(id)[stateOf(byId(id))] = state;
    byId(id).dispatchEvent(new Event("input"));
  }
}
