// The first set-up file. By now Vitest has made its own globals, and the project has made none.
import { begin } from "./vitest-worker.mjs";

begin();
