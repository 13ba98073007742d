// Requests to the server. All paths are relative, so they start with the page's token.

export class ConnectionError extends Error {
  message = "The server does not respond. Run the command again, and open its new address.";
}

export async function sendRequest(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new ConnectionError();
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Error(body.error ?? `The server failed with the status ${response.status}.`);
}

export async function postJson(path, value = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await sendRequest(path, { method: "POST", headers, body: JSON.stringify(value) })).json();
}

/** Yield the value of each line of a streamed response as it arrives. */
export async function* iterJsonLines(path, signal) {
  const response = await sendRequest(path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let remainder = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const lines = (remainder + chunk.value).split("\n");
    remainder = lines.pop();
    for (const line of lines) {
      const value = JSON.parse(line);
      if (value.error) throw new Error(value.error);
      yield value;
    }
  }
}
