// In a worker of Vitest: tells whether it is fit for another run.
import { pathToFileURL } from "node:url";

import { hasLeftovers, required, snapshot, watchTimers } from "./leftovers.cjs";

const snapshots = [];
let hasBegun = false;

const isClean = () => hasBegun && !required().length && !hasLeftovers(...snapshots);

export function begin() {
  if (hasBegun) return;
  hasBegun = true;
  watchTimers();
  snapshots.push(snapshot());
  const send = process.send?.bind(process);
  process.on("message", (message) => {
    // `vitest-forks.mjs` asks this in place of telling the worker to stop.
    if (message?.asksIfClean) send({ __vitest_worker_response__: true, type: "stopped", isClean: isClean() });
    // Vitest 5 ignores this list, since its own workers never outlive a change.
    const modules = globalThis.__vitest_worker__.evaluatedModules;
    for (const path of message?.context?.invalidates ?? [])
      modules.fileToModulesMap.get(path)?.forEach((module) => modules.invalidateModule(module));
  });
}

/** For `vitest-tinypool.mjs`. An environment such as jsdom is taken down after each run. */
export async function run({ task, worker }) {
  const { run } = await import(worker.startsWith("file:") ? worker : pathToFileURL(worker));
  if (!snapshots.length) snapshots.push(snapshot());
  await run(task);
  return isClean();
}
