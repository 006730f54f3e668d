// TypeScript 7 is a native program with another interface. It is asked only for errors.
"use strict";

const ERROR = 1; // among the categories of a diagnostic
const opened = new Map(); // by file, the snapshot of the disk that has its project
let api;

function nativeErrors(requireOwn, { file, texts }) {
  api = api || new (requireOwn("typescript/sync").API)();
  if (!opened.has(file)) opened.set(file, api.createSnapshot({ openFiles: [file] }));
  const snapshot = opened.get(file).update({ fileSystem: { kind: "layer", files: texts }, ensurePrograms: true });
  try {
    const { configFileName, program } = snapshot.getDefaultProjectForFile(file);
    if (!configFileName) return null;
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]
      .filter(({ category, startPosition }) => category === ERROR && startPosition)
      .map(({ code, startPosition: { line, character }, text }) => [code, line + 1, character + 1, text]);
  } finally {
    snapshot.dispose();
  }
}

module.exports = { nativeErrors };
