// Writes the records that `base.py` reads.
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const OUTCOMES = { pass: "passed", fail: "failed" };

function told(error) {
  const frames = error.stacks?.map((frame) => `    at ${frame.file}:${frame.line}:${frame.column}`);
  const stack = frames?.length ? frames : (error.stack ?? "").split("\n").filter((line) => /^ +at /.test(line));
  return [`${error.name ?? "Error"}: ${error.message}`, error.diff ?? "", ...stack].join("\n");
}

function* records(task, file, titles) {
  const errors = task.result?.errors ?? [];
  const around = Boolean(task.tasks);
  // A suite also fails when one of its tests does, but then has no error of its own.
  const state = around && !errors.length ? "pass" : task.result?.state;
  const outcome = OUTCOMES[state] ?? "skipped";
  const message = errors.map(told).join("\n");
  yield JSON.stringify({ file: file.filepath, project: file.projectName, titles, outcome, message, around });
  for (const inner of task.tasks ?? []) yield* records(inner, file, [...titles, inner.name]);
}

export default class {
  onInit(vitest) {
    this.vitest = vitest;
  }

  onTestRunEnd() {
    const lines = this.vitest.state.getFiles().flatMap((file) => [...records(file, file, [])]);
    writeFileSync(fileURLToPath(import.meta.url).replace(/vitest\.mjs$/, "report.json"), lines.join("\n"));
  }

  // Its name before Vitest 3.
  onFinished() {
    this.onTestRunEnd();
  }
}
