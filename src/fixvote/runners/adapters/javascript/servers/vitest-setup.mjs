// The first set-up file. By now Vitest has made its own globals, and the project has made none.
import { snapshot } from "./leftovers.cjs";
import { snapshots } from "./vitest-worker.mjs";

snapshots.push(snapshot());
