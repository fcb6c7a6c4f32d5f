// Calls to the viewer. See `Viewer` in app.py for each one's arguments and answer.

/** The viewer cannot be reached. Any other error is its reason for refusing. */
export class Unreachable extends Error {}

async function post(name, body, read, signal) {
  const request = { method: "POST", body: JSON.stringify(body), signal };
  let response, content;
  try {
    response = await fetch(`api/${name}${location.search}`, request);
    content = await (response.ok ? read(response) : response.text());
  } catch {
    signal?.throwIfAborted();
    throw new Unreachable("The viewer has stopped. Start it again, and open its new address.");
  }
  if (response.status === 403) throw new Unreachable(content); // by a viewer that is a new one
  if (!response.ok) throw new Error(content);
  return content;
}

export const call = (name, body = {}) => post(name, body, (response) => response.json());

/** For an answer of `Parts`: its facts, and then an `ArrayBuffer` for each blob. */
export async function callForParts(name, body) {
  const whole = await post(name, body, (response) => response.arrayBuffer());
  const parts = [];
  for (let at = 0; at < whole.byteLength;) {
    const end = at + 4 + new DataView(whole).getUint32(at, true);
    parts.push(whole.slice(at + 4, end));
    at = end;
  }
  return [JSON.parse(new TextDecoder().decode(parts[0])), ...parts.slice(1)];
}

/** For an `Attachment`: its content and its name. The `signal` can cancel it. */
export function callForFile(name, body, signal) {
  const read = async (response) => {
    const encoded = response.headers.get("Content-Disposition").split("''")[1];
    return [await response.blob(), decodeURIComponent(encoded)];
  };
  return post(name, body, read, signal);
}

/** A function that runs `work` once at a time, and once more if it was asked meanwhile. */
export function coalesced(work, onError) {
  let isAsked = false;
  let running = null;
  const run = async () => {
    while (isAsked) {
      isAsked = false;
      await work().catch(onError);
    }
    running = null;
  };
  return () => {
    isAsked = true;
    return (running ??= Promise.resolve().then(run));
  };
}

export const rest = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));

export const constants = await call("constants");
