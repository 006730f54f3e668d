// A reporter that takes Vitest over once it has read its settings, and runs what it is asked to.
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { FOLDER, Refusal, insistOnVersion, serve } from "./serving.cjs";

const POOLS = ["forks", "threads", "vmForks", "vmThreads"];
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));
const stampOf = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs;

/**
 * Vitest starts a worker for each file, which is most of a warm trial's time. This keeps one that is clean.
 * It returns a function that replaces every worker.
 */
async function keepWorkers(vitest) {
  const { Tinypool } = await import(pathToFileURL(createRequire(join(vitest.distPath, "index.js")).resolve("tinypool")));
  const run = Tinypool.prototype.run;
  const used = new Map(); // by pool: what its worker has been set up for
  const isolating = new Set();
  const renew = (pool) => used.delete(pool) && pool.recycleWorkers();
  Tinypool.prototype.run = async function (task, options) {
    const kind = JSON.stringify([task?.projectName, task?.environment]);
    if (used.get(this) !== kind) await renew(this);
    used.set(this, kind);
    if (this.options.isolateWorkers && task?.environment) isolating.add(this);
    if (!isolating.has(this)) return run.call(this, task, options);
    this.options.isolateWorkers = false;
    const filename = beside("vitest-worker.mjs");
    let isClean = false;
    try {
      isClean = await run.call(this, { task, worker: this.options.filename }, { ...options, filename });
    } finally {
      if (!isClean) await renew(this);
    }
  };
  return () => Promise.all([...used.keys()].map(renew));
}

async function start(vitest) {
  insistOnVersion("Vitest", vitest.version ?? "before 3", [3]);
  const projects = [...new Set([vitest.getRootProject(), ...vitest.projects])];
  if (projects.some((project) => project.config.globalSetup?.length)) throw new Refusal("the tests have a global set-up");
  const specifications = await vitest.globTestSpecifications();
  vitest.config.fileParallelism = false;
  for (const [number, project] of projects.entries()) {
    project.tmpDir = join(FOLDER, `modules-${number}`); // the usual place is emptied before each trial
    project.config.setupFiles = [beside("vitest-setup.mjs"), ...project.config.setupFiles];
  }
  const renewWorkers = await keepWorkers(vitest);
  const ownNames = vitest.config.testNamePattern;
  const stamps = new Map(); // of the files that Vite has transformed
  let changedBefore = [];

  return async ({ file, names, changed }) => {
    const chosen = specifications.filter((each) => each.moduleId === file);
    if (!chosen.length || chosen.some((each) => !POOLS.includes(each.pool))) throw new Refusal("the tests do not run in Node");
    if (projects.some(({ vite }) => vite.config.configFileDependencies.some((path) => changed.includes(path))))
      throw new Refusal("Vitest's settings import the changed file");
    for (const [path, stamp] of stamps) if (stampOf(path) !== stamp) vitest.invalidateFile(path);
    // Node's own loader may hold any other file, in the version that it first saw.
    if ([...changed, ...changedBefore].some((path) => !stamps.has(path))) await renewWorkers();
    changedBefore = changed;
    vitest.state.filesMap.clear();
    vitest.state.idMap.clear();
    vitest.setGlobalTestNamePattern(names || ownNames || "");
    const { unhandledErrors } = await vitest.runTestSpecifications(chosen);
    for (const { vite } of projects)
      for (const module of vite.moduleGraph.idToModuleMap.values()) {
        const isTransformed = module.ssrTransformResult || module.transformResult || stamps.has(module.file);
        if (isTransformed && module.file && !module.file.includes("\0")) stamps.set(module.file, stampOf(module.file));
      }
    const errors = vitest.config.dangerouslyIgnoreUnhandledErrors ? [] : unhandledErrors;
    return { errors: errors.map((error) => String(error?.stack ?? error?.message ?? error)) };
  };
}

export default class {
  onInit(vitest) {
    return serve(() => start(vitest));
  }
}
