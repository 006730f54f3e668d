// Vitest 4 and 5 start a worker for each file, which is most of a warm trial's time. This keeps one that is clean.
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const POOL = "fixvote";

let kept; // a process that waits for a run, and the project that it is set up for
const stops = [];

async function renew() {
  const old = kept;
  kept = undefined;
  await old?.inner.stop();
}

/** Vitest takes this for a new worker, but a kept process is told neither to start nor to stop. */
class Worker {
  name = "forks";
  cacheFs = true;
  listeners = [];

  constructor(options, Forks) {
    this.project = options.project;
    // Any other environment has state of its own, and lasts as long as its worker.
    this.mayStay = options.environment.name === "node" && this.project.config.isolate;
    this.isNew = !this.mayStay || kept?.project !== this.project;
    this.inner = this.isNew ? new Forks(options) : kept.inner;
    if (!this.isNew) kept = undefined;
  }

  async start() {
    if (this.isNew) await Promise.all([renew(), this.inner.start()]);
    stops.push(new Promise((resolve) => this.on("exit", (this.hasStopped = resolve))));
    this.on("message", (message) => (this.isClean ||= message?.isClean));
  }

  on(event, listener) {
    this.listeners.push([event, listener]);
    this.inner.on(event, listener);
  }

  off(event, listener) {
    this.inner.off(event, listener);
  }

  send(message) {
    if (message.type === "stop" && this.mayStay) return this.inner.send({ asksIfClean: true });
    if (this.isNew) return this.inner.send(message);
    // The names of the tests to run are among the settings, which only the start would have brought.
    if (message.type === "run") return this.inner.send({ ...message, context: { ...message.context, config: this.config } });
    if (message.type !== "start") return this.inner.send(message);
    this.config = message.context.config;
    const started = { __vitest_worker_response__: true, type: "started" };
    for (const [event, listener] of this.listeners) if (event === "message") listener(started);
  }

  deserialize(data) {
    return this.inner.deserialize(data);
  }

  async stop() {
    for (const [event, listener] of this.listeners) this.inner.off(event, listener);
    if (this.isClean && !kept) kept = this;
    else await this.inner.stop();
    this.hasStopped();
  }
}

export async function keepWorkers(vitest, specifications) {
  const { ForksPoolWorker } = await import(pathToFileURL(join(vitest.distPath, "node.js")));
  for (const specification of specifications.filter(({ pool }) => pool === "forks")) {
    specification.pool = POOL;
    specification.project.config.poolRunner = { name: POOL, createPoolWorker: (options) => new Worker(options, ForksPoolWorker) };
  }
  // Vitest does not wait for a worker to stop.
  return { renew, settle: () => Promise.all(stops.splice(0)) };
}
