// Joins the parts of the page, and keeps them in step with the viewer's state.

import { Unreachable, call, coalesced, constants, rest } from "./api.js";
import { Controls } from "./controls.js";
import { byId, offer, reveal, write } from "./dom.js";
import { listenForDownloads } from "./download.js";
import { Gestures } from "./gestures.js";
import { recall, remember, restoreControls } from "./memory.js";
import { Player } from "./player.js";
import { plotsOf } from "./plots.js";
import * as readouts from "./readouts.js";
import { listenForReports } from "./report.js";
import { Stage } from "./stage.js";
import { StartPage } from "./start.js";
import { Transport } from "./transport.js";
import { Zones } from "./zones.js";

const [BUSY_POLL, IDLE_POLL] = [0.25, 1]; // seconds
const compiling = (share) =>
  `Compiling for this processor${share ? `: ${Math.floor(100 * share)}%` : ""}. ` +
  "It takes some seconds, and later runs start at once.";
/** What the start page adds to a source, rather than opening in its place. */
const ADDED = {
  zones: { panel: "zones", applies: (name) => `The zones of ${name} apply` },
  gesture: { panel: "gestures", applies: (name) => `The gesture in ${name} applies` },
};

let state = null; // the viewer's
let kept = recall(); // from before a reload, until there is a source to apply it to
let isChoosing = null;
let wasPlaying = false; // before the start page was shown
let news = null; // what has been asked for, or has just been done
let retracks = 0; // that are under way
let isSliding = false; // the smoothing
let refusal = null; // the last call's error, until the user does something else
let outage = null; // an `Unreachable`, while that lasts

const controls = new Controls(() => player.refresh());
const player = new Player(() => controls.display, showPlayer, report);
const zones = new Zones(() => stage, sendZones, report);
const stage = new Stage(byId("stage"), { follow: byId("follow"), rig: byId("rig") }, zones);
const transport = new Transport(player);
const startPage = new StartPage(open, (folder) => visit({ folder }), report);
const updatePlots = plotsOf(player, report);
const updateState = coalesced(async () => showState(await call("state")), report);
const gestures = new Gestures(player, updateState, report);
listenForDownloads(player, stage);
listenForReports(player, (source, marks) => transport.showMarks(source, marks));
readouts.showKey();
offer(
  byId("preset"),
  constants.presets.map((name) => [name, name]),
);
remember(() => ({
  decays: controls.decays,
  isSwapped: byId("large").contains(byId("picture")),
  source: player.source?.source,
  seconds: player.seconds,
  isPlaying: isChoosing ? wasPlaying : player.isPlaying,
  view: stage.view,
}));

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
  const wait = state?.isCompiling && compiling(state.compiled);
  const notes = [news, wait, source && readouts.noteOn(player)];
  const note = outage ? "" : notes.filter(Boolean).join(" ");
  reveal("#note", note);
  write("note", note);
  for (const part of document.querySelectorAll("main, header nav")) part.inert = Boolean(outage);
}

/** Goes to a `{folder}` of the start page, or for null to the source, so that Back returns. */
function visit(place) {
  if (place?.folder !== history.state?.folder) history.pushState(place, "");
  showPlace();
}

function showPlace() {
  const [{ source }, was] = [player, isChoosing];
  if (!source && !history.state) history.replaceState({ folder: "" }, "");
  isChoosing = Boolean(history.state);
  reveal("#start", isChoosing);
  reveal("#watch, #save, #show-report", !isChoosing);
  write("choose", isChoosing ? "Go back" : "Open");
  if (isChoosing) startPage.show(history.state.folder, !was);
  if (source && isChoosing !== Boolean(was)) {
    if (isChoosing) wasPlaying = player.isPlaying;
    player.play(!isChoosing && wasPlaying);
    player.refresh();
  }
  refusal = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  scrollTo(0, 0);
  showHeader();
}

function showHeader() {
  reveal("#choose, #summary", player.source);
  reveal("#record", !isChoosing && player.source.isLive && constants.hasFiles);
  showNotices();
}

function showState(latest) {
  const isFirst = !state;
  [state, outage] = [latest, null];
  const isNew = state.source && state.source !== player.source?.source;
  if (state.source) showSource(state, isNew);
  if (isNew) wasPlaying = player.isPlaying;
  if (isFirst) showPlace();
  else if (isNew) visit(null);
  else showHeader();
}

function showSource(source, isNew) {
  const isKept = kept?.source === source.source;
  controls.showSource(source);
  if (isNew) {
    stage.clear(isKept ? kept.view : null);
    byId("picture").width = 0;
    byId("person").value = "";
  }
  player.follow(source, constants.paused);
  if (kept) restore(isKept);
  transport.showSource(source);
  readouts.showSource(source);
  const changes = [zones.showSource(source), gestures.showSource(source)];
  if (changes.includes(true)) player.refresh();
  if (!retracks) byId("preset").value = source.preset;
  if (!retracks && !isSliding) showSmoothing(source.smoothing);
  transport.showPlayer(true);
  if (isNew || !byId("no-plot").hidden) updatePlots();
}

/** Takes up the controls from before a reload, and the playhead if the source is the same. */
function restore(isSameSource) {
  Object.assign(controls.decays, kept.decays);
  restoreControls(kept);
  if (kept.isSwapped) swap();
  if (isSameSource) {
    if (!player.source.isLive) player.seek(kept.seconds);
    player.play(kept.isPlaying);
  } else {
    byId("person").value = "";
    byId("follow").checked = true;
  }
  kept = null;
}

function showPlayer(fresh) {
  transport.showPlayer(!outage);
  gestures.showPlayer();
  showNotices();
  if (!fresh) return;
  const { frame, isPlaying } = player;
  stage.show(frame, fresh, controls.display, isPlaying);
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

async function sendZones(list) {
  const error = await call("zones", { zones: list }).catch((error) => error);
  await updateState();
  return error;
}

async function retrack() {
  const settings = { smoothing: byId("smoothing").valueAsNumber, preset: byId("preset").value };
  isSliding = false;
  retracks++;
  news = "Tracking again...";
  await change("retrack", settings);
  if (!--retracks) news = null;
  await updateState();
}

async function open(kind, name) {
  news = `Opening ${name}...`;
  await change("open", { kind, name });
  const { panel, applies } = ADDED[kind] ?? {};
  const isWaiting = panel && !refusal && !player.source;
  news = isWaiting ? `${applies(name)} to what you open next.` : null;
  if (refusal || !player.source) return showNotices();
  if (panel) byId(panel).open = true;
  visit(null);
}

function swap() {
  const [large, small] = [byId("large"), byId("small")];
  const wasLarge = large.firstElementChild;
  large.append(small.firstElementChild);
  small.append(wasLarge);
  player.refresh();
}

addEventListener("popstate", showPlace);
byId("choose").onclick = () => visit(isChoosing ? null : { folder: startPage.folder });
byId("retry").onclick = () => change("retry");
byId("record").onclick = () => change("record", { on: !player.source.recorder.isOn });
byId("smoothing").oninput = (event) => {
  isSliding = true;
  showSmoothing(event.target.valueAsNumber);
};
byId("smoothing").onchange = byId("preset").onchange = retrack;
byId("swap").onclick = swap;

for (;;) {
  await updateState();
  await rest((news || player.source?.isOver === false) && !outage ? BUSY_POLL : IDLE_POLL);
}
