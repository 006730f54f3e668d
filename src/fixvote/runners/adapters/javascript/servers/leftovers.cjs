// Notices what a run left in its process, outside the modules that the next run loads anew.
const BUILT_IN = ["child_process", "crypto", "fs", "fs/promises", "http", "https", "net", "os", "path", "util"];
const CLASSES = [Array, Date, Function, Map, Number, Object, Promise, RegExp, Set, String];
const SHARED = [globalThis, process.env, JSON, Math, ...CLASSES, ...CLASSES.map((each) => each.prototype), ...BUILT_IN.map(require)];
// Vitest sets the first anew for each file, and Node the second when `fetch` is first used.
const NOT_THE_TESTS = /^(__vitest|VITEST_|Symbol\(undici\.)/;
// Reading a getter could load a module, or warn.
const UNREAD = Symbol("a getter");
const { getOwnPropertyDescriptor, ownKeys } = Reflect;
const { cwd, getActiveResourcesInfo } = process;

function valuesOf(object) {
  const keys = ownKeys(object).filter((key) => !NOT_THE_TESTS.test(String(key)));
  const described = keys.map((key) => [key, getOwnPropertyDescriptor(object, key)]);
  return new Map(described.map(([key, its]) => [key, "value" in its ? its.value : UNREAD]));
}

let timers = [];

/** From now on, and so not those that a tool sets through a function that it has kept. */
function watchTimers() {
  const apply = (set, self, given) => timers[timers.push(Reflect.apply(set, self, given)) - 1];
  for (const name of ["setTimeout", "setInterval"]) globalThis[name] = new Proxy(globalThis[name], { apply });
}

const pendingTimers = () => (timers = timers.filter((timer) => !timer._destroyed && timer.hasRef?.()));

/** Sockets, processes and the like. Requests end by themselves, and printing opens pipes. */
const handles = () => getActiveResourcesInfo().filter((kind) => !/Req|Immediate|Timeout|PipeWrap/.test(kind));

const snapshot = () => ({ values: SHARED.map(valuesOf), folder: cwd(), handles: handles() });

/** Whether the process now has something that it had in none of these snapshots. */
function hasLeftovers(...earlier) {
  const now = snapshot();
  const count = (kinds, kind) => kinds.filter((each) => each === kind).length;
  const isSame = (was, is, key) =>
    was.has(key) === is.has(key) && (was.get(key) === UNREAD || Object.is(was.get(key), is.get(key)));
  const hasChanged = (is, place) =>
    [...is.keys(), ...earlier[0].values[place].keys()].some((key) => !earlier.some((was) => isSame(was.values[place], is, key)));
  return (
    pendingTimers().length > 0 ||
    now.folder !== earlier[0].folder ||
    now.values.some(hasChanged) ||
    now.handles.some((kind) => count(now.handles, kind) > count(earlier[0].handles, kind))
  );
}

/** The files outside any package that Node itself has required, and so will not read again. */
const required = () => Object.keys(require.cache).filter((path) => !path.includes("/node_modules/"));

module.exports = { hasLeftovers, pendingTimers, required, snapshot, watchTimers };
