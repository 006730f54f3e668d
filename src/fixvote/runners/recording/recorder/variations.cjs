// What a function returns for a test's call, and for variations of that call. Each is made on copies.
const { createHash } = require("crypto");
const { types } = require("util");

const { confined } = require("./confinement.cjs");
const { copied, describe, near, raised, simpleFields, variables } = require("./describing.cjs");

const CALLS_A_TEST = 4;
const CALLS_IN_ALL = 40;
const VARIATIONS = 24;
const FEWEST_VARIATIONS = 8;
const TURNS = 6; // of a call whose result changes
const MILLISECONDS = 500; // for the failing tests' calls, and as many for the others
const OF_A_RUNNER = /^(JEST_|VITEST|NODE_TEST_|TEST$)/;
const { cpuUsage } = process;

/** In milliseconds. A busy machine does not change what is observed. */
const now = () => cpuUsage().user / 1000;

const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 16);
/** Two texts that differ still differ when they are cut short. */
const short = (text, most) => (text.length <= most ? text : `${text.slice(0, most - 12)}...#${digest(text).slice(0, 8)}`);
const isSame = (one, other) => one && other && one.every((part, place) => part === other[place]);

/** One argument, or one field of an argument, is changed at a time. They take turns. */
function variationsOf(names, values) {
  const lists = values.map((value, place) => [
    ...near(value).map((other) => [[names[place], describe(value)], values.with(place, other)]),
    ...simpleFields(value).slice(0, 3).flatMap(([key, field]) =>
      near(field).slice(0, 3).map((other) => {
        const changed = copied(values);
        Reflect.defineProperty(changed[place], key, { value: other });
        return [[`${names[place]}.${key}`, describe(field)], changed];
      }),
    ),
  ]);
  const turns = Array.from({ length: VARIATIONS }, (_, turn) => lists.flatMap((list) => list.slice(turn, turn + 1)));
  return turns.flat().slice(0, VARIATIONS);
}

/** Undefined for a result that is still to come. */
function resultOf(twin, names, values) {
  try {
    let value = names[0] === "this" ? twin.call(...values) : twin(...values);
    if (types.isPromise(value)) return void value.catch(() => {});
    if (types.isGeneratorObject(value)) value = Array.from({ length: 100 }, () => value.next().value).filter((item) => item !== undefined);
    return describe(value);
  } catch (error) {
    // A copy lacks the private fields that a compiler keeps elsewhere.
    return error?.name === "TypeError" && /private/i.test(error.message) ? undefined : `raises ${raised(error)}`;
  }
}

/** The work's result with no trace of a test runner among the environment's variables. */
function awayFromTheTest({ process: { env } }, work) {
  const hidden = Object.entries(env).filter(([name, value]) => OF_A_RUNNER.test(name) || (name === "NODE_ENV" && value === "test"));
  for (const [name] of hidden) delete env[name];
  try {
    return work();
  } finally {
    Object.assign(env, Object.fromEntries(hidden));
  }
}

module.exports = (record, { failing, folder }) => {
  const spent = { true: 0, false: 0 };
  const counts = new Map();
  const seen = new Set();
  let isBusy = false;

  function experiment({ path, name }, by, names, values, twin, world) {
    // Each copy of the project is in a folder of its own.
    const plain = (text) => text.replaceAll(folder, "");

    /** A digest of the arguments, the call as text, and its result. */
    function make(given) {
      const copies = copied(given);
      const before = copies.map((value) => plain(describe(value)));
      const result = confined(world, () => resultOf(twin, names, copies));
      if (result === undefined) return undefined;
      const after = copies.map((value) => plain(describe(value)));
      const sets = after.map((text, place) => (text === before[place] ? "" : `, and sets ${names[place]} to ${text}`));
      const text = `${name}(${before.map((each) => short(each, 60)).join(", ")})`;
      return [digest(before.join("\0")), text, short(plain(result) + sets.join(""), 200)];
    }

    const [started, called] = [now(), make(values)];

    /** The results of making the call again and again, if they depend on how often it was made. */
    function turnsOf(soFar, shares) {
      const given = copied(values);
      const again = (its) => short(plain(confined(world, () => resultOf(twin, names, shares ? its : copied(its))) ?? "raises"), 200);
      const results = soFar.filter(Boolean).map((each) => each[2].split(", and sets ")[0]);
      while (results.length < TURNS) results.push(again(given));
      if (new Set(results.filter((each) => !each.startsWith("raises"))).size < 2) return [];
      // A cache, or a set of what was seen, settles after one call, and starts anew for another argument.
      const others = given.flatMap((value, place) => near(value).slice(0, 1).map((other) => given.with(place, other)));
      const remembers = new Set(results.slice(1)).size === 1 && (!others.length || others.some((its) => again(its) !== again(its)));
      return remembers ? [] : results;
    }

    function isSteady() {
      const again = make(values);
      if (isSame(called, again)) return true;
      const turns = turnsOf([called, again], false);
      if (turns.length) record({ called, path, function: name, by, marks: ["keeps_state"], variations: [], turns });
      return false;
    }

    // A result that depends on chance or on an earlier call cannot be compared between patches.
    if (!called || !isSteady()) return;
    const turns = called[2].includes(", and sets ") ? turnsOf([], true) : [];
    const variations = [];
    for (const [number, [varies, given]] of variationsOf(names, values).entries()) {
      if (number >= FEWEST_VARIATIONS && now() - started > MILLISECONDS / 2) break;
      const other = make(given);
      if (other && other[0] !== called[0]) variations.push([varies, other]);
    }
    const away = awayFromTheTest(world, () => make(values));
    // The variations may have changed something that the function shares with later calls.
    if (!isSteady()) return;
    const looks = away && !away[2].startsWith("raises ") && !isSame(called, away);
    record({ called, path, function: name, by, marks: looks ? ["looks_for_the_runner"] : [], variations, turns });
  }

  return (marks, currentTest, world) => ({
    vary(number, readers, twin) {
      if (isBusy) return;
      const test = currentTest();
      const fails = failing.includes(test.slice(test.indexOf("\n") + 1));
      const count = counts.get(test) ?? 0;
      // This shows that the recorder works here, even if no call can be observed.
      if (!counts.has(test)) record({ covered: test, lines: "", calls: "" });
      counts.set(test, count);
      if (count >= CALLS_A_TEST || spent[fails] > MILLISECONDS || (!fails && seen.size >= CALLS_IN_ALL)) return;
      const [started, given] = [now(), variables(readers)];
      const values = given.map(([, value]) => value);
      const identity = `${marks[number].name} ${fails} ${describe(values, 5)}`;
      try {
        if (seen.has(identity)) return;
        seen.add(identity);
        counts.set(test, count + 1);
        isBusy = true;
        experiment(marks[number], test, given.map(([name]) => name), values, twin, world);
      } catch {
        // The arguments cannot be copied, so this call is not observed.
      } finally {
        isBusy = false;
        spent[fails] += now() - started;
      }
    },
  });
};
