// Requests to the dashboard. Each brings the key, without which the cookie opens nothing.

export const KEY = "counsel-key";

// Calls `read` with the response, and gives up after that many seconds. `read` can ask for them anew with `renew`.
export async function request(address, seconds, read, options = {}) {
  const control = options.control ?? new AbortController();
  let timer;
  const renew = () => {
    clearTimeout(timer);
    timer = setTimeout(() => control.abort(), seconds * 1000);
  };
  try {
    renew();
    const headers = { "Counsel-Key": localStorage.getItem(KEY) ?? "" };
    const response = await fetch(address, { ...options, headers, signal: control.signal });
    if (response.status >= 500) throw new Error(response.statusText); // such as a proxy's, with a page of its own
    return await read(response, renew);
  } catch (cause) {
    throw new Error("The dashboard did not answer.", { cause });
  } finally {
    clearTimeout(timer);
  }
}

export function isOfType(response, type) {
  return Boolean(response.headers.get("Content-Type")?.startsWith(type));
}

export async function refusalIn(response) {
  return isOfType(response, "text/plain") ? response.text() : `The request was refused, with status ${response.status}.`;
}

// Returns the answer, which has `error` if it was not done.
export function post(address, fields, seconds) {
  const read = async (response) => (response.ok ? response.json() : { error: await refusalIn(response) });
  return request(address, seconds, read, { method: "POST", body: new URLSearchParams(fields) });
}
