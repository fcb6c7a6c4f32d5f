// Joins the parts of the page, and keeps them in step with the viewer's state.

import { Unreachable, call, coalesced, constants, rest } from "./api.js";
import { Controls } from "./controls.js";
import { byId, reveal, write } from "./dom.js";
import { listenForDownloads } from "./download.js";
import { Player } from "./player.js";
import { plotsOf } from "./plots.js";
import * as readouts from "./readouts.js";
import { Stage } from "./stage.js";
import { StartPage } from "./start.js";
import { Transport } from "./transport.js";
import { Zones } from "./zones.js";

const [BUSY_POLL, IDLE_POLL] = [0.25, 1]; // seconds

let isChoosing = false;
let opening = null; // the name of a source that has been asked for
let refusal = null; // the last call's error, until the user does something else
let outage = null; // an `Unreachable`, while that lasts

const controls = new Controls(() => player.refresh());
const player = new Player(() => controls.display, showPlayer, report);
const zones = new Zones(
  () => stage,
  (list) => change("zones", { zones: list }),
  report,
);
const stage = new Stage(byId("stage"), { follow: byId("follow"), rig: byId("rig") }, zones);
const transport = new Transport(player);
const startPage = new StartPage(open, report);
const updatePlots = plotsOf(player, report);
const updateState = coalesced(async () => showState(await call("state")), report);
listenForDownloads(player);

function report(error) {
  if (error instanceof Unreachable) outage = error;
  else refusal = error;
  if (outage && player.source) player.play(false);
  showNotices();
}

function showNotices() {
  const source = isChoosing ? null : player.source;
  const failure = source?.failure && `Stopped: ${source.failure}`;
  const alert = outage?.message ?? refusal?.message ?? (failure || source?.recorder.failure);
  reveal("#alert", alert);
  write("alert-text", alert ?? "");
  reveal("#retry", failure && alert === failure);
  const note = opening ? `Opening ${opening}...` : source && !outage && readouts.noteOn(source);
  reveal("#note", note);
  write("note", note || "");
}

function choose(isOn) {
  const { source } = player;
  if (isOn && !isChoosing) startPage.refresh();
  isChoosing = isOn;
  reveal("#start", isOn);
  reveal("#watch, #save", !isOn);
  reveal("#choose, #summary", source);
  reveal("#record", !isOn && source.isLive && constants.hasFiles);
  write("choose", isOn ? "Go back" : "Open");
  showNotices();
}

function showState(source) {
  if (outage) return location.reload(); // the connection is back
  if (!source) return choose(true);
  const isNew = source.source !== player.source?.source;
  if (isNew) {
    refusal = null;
    stage.clear();
    byId("picture").width = 0;
    reveal("#watch", true);
  }
  controls.showSource(source);
  player.follow(source, constants.paused);
  transport.showSource(source);
  readouts.showSource(source);
  if (zones.showSource(source)) player.refresh();
  if (document.activeElement !== byId("smoothing")) showSmoothing(source.smoothing);
  choose(isChoosing && !isNew);
  transport.showPlayer(true);
  if (byId("plotted").hidden) updatePlots();
}

function showPlayer(fresh) {
  transport.showPlayer(!outage);
  if (!fresh) return;
  const { frame, isPlaying } = player;
  stage.show(frame, fresh.points, controls.display, isPlaying);
  const { width, height } = fresh.picture;
  Object.assign(byId("picture"), { width, height }).getContext("2d").drawImage(fresh.picture, 0, 0);
  fresh.picture.close();
  readouts.showFrame(frame);
  zones.showFloor(frame.hasFloor && !player.source.isStills);
  updatePlots();
}

function showSmoothing(seconds) {
  Object.assign(byId("smoothing"), { max: constants.maxSmoothing, value: seconds });
  write("smoothing-value", `${seconds} s`);
}

/** Asks the viewer for a change, and shows what comes of it. */
async function change(name, body) {
  refusal = null;
  showNotices();
  await call(name, body).catch(report);
  await updateState();
}

async function open(kind, name) {
  opening = name;
  await change("open", { kind, name });
  opening = null;
  choose(Boolean(refusal) || !player.source);
}

byId("choose").onclick = () => {
  refusal = null;
  player.play(isChoosing && player.source.isLive);
  choose(!isChoosing);
};
byId("retry").onclick = () => change("retry");
byId("record").onclick = () => change("record", { on: !player.source.recorder.isOn });
byId("smoothing").oninput = (event) => showSmoothing(event.target.valueAsNumber);
byId("smoothing").onchange = (event) => change("smooth", { seconds: event.target.valueAsNumber });
byId("swap").onclick = () => {
  const [large, small] = [byId("large"), byId("small")];
  const wasLarge = large.firstElementChild;
  large.append(small.firstElementChild);
  small.append(wasLarge);
  player.refresh();
};

for (;;) {
  await updateState();
  await rest(player.source?.isOver === false && !outage ? BUSY_POLL : IDLE_POLL);
}
