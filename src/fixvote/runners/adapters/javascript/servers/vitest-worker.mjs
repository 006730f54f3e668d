// Runs a file's tests as Vitest's worker does, and tells whether the worker is fit for another.
import { pathToFileURL } from "node:url";

import { hasLeftovers, required, snapshot } from "./leftovers.cjs";

export const snapshots = [];

export async function run({ task, worker }) {
  const { run } = await import(worker.startsWith("file:") ? worker : pathToFileURL(worker));
  if (!snapshots.length) snapshots.push(snapshot());
  await run(task);
  return !required().length && !hasLeftovers(...snapshots);
}
