// Asks the exporter. In a report, offline.js takes this module's place.

const PATIENCE = 20_000; // milliseconds
const PATIENCE_FOR_POINTS = 90_000; // which may wait for Prometheus
const address = (path) => `${location.origin}${location.pathname}${path}`;

export async function ask(path, params) {
  const url = address(`api/v1/${path.map(encodeURIComponent).join("/")}?${params}`);
  const response = await fetch(url, {
    signal: AbortSignal.timeout(path[2] === "points" ? PATIENCE_FOR_POINTS : PATIENCE),
  }).catch(() => {
    throw new Error("oddmeter does not answer");
  });
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw Object.assign(new Error(body?.error ?? `the server answered ${response.status}`), {
    status: body?.error && response.status, // a proxy's 404 means that oddmeter is gone
  });
}
