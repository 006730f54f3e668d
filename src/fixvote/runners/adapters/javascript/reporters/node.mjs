// Yields the records that `base.py` reads.
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

const pathOf = (file = ".") => (file.startsWith("file:") ? fileURLToPath(file) : resolve(file));
const line = (record) => `${JSON.stringify(record)}\n`;

export default async function* (events) {
  const open = []; // the title at each depth
  const printed = new Map(); // a file that cannot be loaded says why only on standard error
  const loaded = new Set();
  const reported = new Set();
  for await (const { type, data } of events) {
    const file = pathOf(data?.file);
    if (type === "test:stderr") printed.set(file, (printed.get(file) ?? "") + data.message);
    if (type === "test:start") open[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details;
    const isFile = data.nesting === 0 && resolve(data.name) === file;
    const around = isFile || kind === "suite";
    const isInner = error?.failureType === "subtestsFailed";
    const hasFailed = type === "test:fail" && !(around && isInner);
    const outcome = data.skip || data.todo ? "skipped" : hasFailed ? "failed" : "passed";
    const cause = error?.cause ?? error;
    const message = isInner ? "" : (isFile && printed.get(file)) || String(cause?.stack ?? cause ?? "");
    (isFile ? reported : loaded).add(file);
    yield line({ file, titles: isFile ? [] : [...open.slice(0, data.nesting), data.name], outcome, message, around });
  }
  for (const file of loaded) if (!reported.has(file)) yield line({ file, titles: [], outcome: "passed", around: true });
}
