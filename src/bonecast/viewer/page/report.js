// The report in a dialog. Its repetitions and transfers stay on the timeline.

import { callForFile } from "./api.js";
import { byId, counted, element, saveFile, write } from "./dom.js";

/** `onMarks` gets the state of the source that was reported on, and its marks: see marks.py. */
export function listenForReports(player, onMarks) {
  let control = null;
  byId("close-report").onclick = () => byId("report").close();
  byId("report").onclose = () => byId("report").open || control.abort();
  byId("show-report").onclick = async () => {
    control?.abort();
    control = new AbortController();
    const [{ source }, { signal }] = [player, control];
    const isTracking = !source.isOver && !source.isLive;
    write("report-note", `Making the report${isTracking ? ", once tracking has ended" : ""}...`);
    byId("report-page").replaceChildren();
    byId("save-report").disabled = true;
    byId("report").showModal();
    try {
      const [content] = await callForFile("report", {}, signal);
      const { name, html, marks } = JSON.parse(await content.text());
      signal.throwIfAborted();
      const file = new Blob([html], { type: "text/html" });
      const src = URL.createObjectURL(file);
      signal.onabort = () => URL.revokeObjectURL(src);
      const frame = element("iframe", { title: "Report", sandbox: "allow-same-origin", src });
      byId("report-page").replaceChildren(frame);
      Object.assign(byId("save-report"), { disabled: false, onclick: () => saveFile(file, name) });
      write("report-note", summaryOf(marks));
      onMarks(source, marks);
    } catch (error) {
      if (!signal.aborted) write("report-note", `No report: ${error.message}`);
    }
  };
}

function summaryOf(marks) {
  const [repetitions, transfers] = ["repetition", "transfer"].map((kind) =>
    counted(marks.filter((mark) => mark.kind === kind).length, kind),
  );
  if (!marks.length) return "It has no repetition or transfer for the timeline.";
  return `${repetitions} and ${transfers} are now on the timeline.`;
}
