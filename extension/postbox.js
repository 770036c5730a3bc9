// The collector protocol, as docs/collectors.md describes it.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function call({ server, token }, path, body, signals = []) {
  const response = await fetch(`${server}/api/collector/jobs/${path}`, {
    method: "POST",
    credentials: "omit",
    redirect: "error",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
    // Chromium stops a worker that awaits a reply for 30 s.
    signal: AbortSignal.any([AbortSignal.timeout(28_000), ...signals]),
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Refusal(response.status, problem.detail ?? `HTTP ${response.status}`);
}
