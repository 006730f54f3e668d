"""Check finding, lexing and splicing on real code. These are counts, not timings.

python benchmarks/languages.py repositories python=PATH java=PATH ...
python benchmarks/languages.py humanevalfix FOLDER

The first needs Universal Ctags on PATH and, for TypeScript, the npm package `typescript` on NODE_PATH.
FOLDER holds HumanEvalPack's python.jsonl, js.jsonl and so on.
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from fixvote.errors import BadInput
from fixvote.models.protocol import Reply
from fixvote.proposals.prompt import fenced
from fixvote.proposals.replies import read_reply
from fixvote.source.bug import Bug
from fixvote.source.files import read_source
from fixvote.source.functions import functions_in
from fixvote.source.keys import plain_tokens
from fixvote.source.languages import language_named, language_of
from fixvote.source.patch import changes_of, unified_diff
from fixvote.source.splice import splice
from fixvote.source.targets import Target
from fixvote.source.tokens import code_tokens, lex

CTAGS_KINDS = {"function", "method", "member", "func", "singletonMethod", "generator", "getter", "setter"}
HUMANEVAL_FILES = {"python": ".py", "java": ".java", "js": ".js", "go": ".go", "rust": ".rs", "cpp": ".cpp"}


def ctags_functions(paths, language):
    """{path: [(name, line)]} by a parser that shares nothing with ours."""
    forced = ["--language-force=C"] if language == "c" else []
    command = [
        "ctags",
        *forced,
        "--output-format=json",
        "--fields=+n",
        "--extras=-{anonymous}",
        "-L",
        "-",
        "-f",
        "-",
    ]
    output = subprocess.run(
        command, input="\n".join(map(str, paths)), capture_output=True, text=True, check=True
    )
    found = {path: [] for path in paths}
    kinds = CTAGS_KINDS if language == "python" else CTAGS_KINDS - {"member"}
    for tag in map(json.loads, output.stdout.splitlines()):
        if tag.get("kind") in kinds and tag["_type"] == "tag":
            found[Path(tag["path"])].append((tag["name"], tag["line"]))
    return found


TYPESCRIPT_LISTER = """
const ts = require("typescript"), fs = require("fs");
for (const path of fs.readFileSync(0, "utf8").split("\\n")) {
  const file = ts.createSourceFile(path, fs.readFileSync(path, "utf8"), ts.ScriptTarget.Latest, true);
  (function visit(node) {
    const name = ts.isFunctionLike(node) && node.body && ts.getNameOfDeclaration(node);
    const line = name && file.getLineAndCharacterOfPosition(node.body.getStart()).line + 1;
    if (name) console.log(JSON.stringify([path, name.text ?? name.getText(), line]));
    ts.forEachChild(node, visit);
  })(file);
}
"""


def compiler_functions(paths, _language):
    """The same by the TypeScript compiler, since Ctags misses most functions in that language."""
    command, listing = ["node", "-e", TYPESCRIPT_LISTER], "\n".join(map(str, paths))
    output = subprocess.run(command, input=listing, capture_output=True, text=True, check=True)
    found = {path: [] for path in paths}
    for path, name, line in map(json.loads, output.stdout.splitlines()):
        found[Path(path)].append((name, line))
    return found


def careless_edit(target):
    """A reply that changes one name, drops the comments and respaces; and the file that should result."""
    file, function = target.file, target.function
    tokens = lex(function.code, file.language)
    names = [index for index, token in enumerate(tokens) if token.kind == "name"]
    if len(names) < 2:
        return None
    chosen = names[(len(names) + 1) // 2]
    pieces, position = [], 0
    for index, token in enumerate(tokens):
        text = token.text + "X" if index == chosen else "" if token.kind == "comment" else token.text
        pieces += [function.code[position : token.start], ",  " if text == "," else text]
        position = token.end
    end = function.start + lex(file.text[function.start : function.end], file.language)[chosen].end
    return "".join(pieces), file.encode(file.text[:end] + "X" + file.text[end:])


def check_repository(language, root, verbose):
    wanted = {"c", "cpp"} if language == "cpp" else {language}
    paths = [
        path for path in sorted(root.resolve().rglob("*")) if language_of(path) in wanted and path.is_file()
    ]
    counts = Counter()

    def record(what, is_right, where):
        counts[what] += is_right
        if verbose and not is_right:
            print(f"not {what}: {where}")

    reference = compiler_functions if language == "typescript" else ctags_functions
    for path, tags in reference(paths, language).items():
        try:
            file = read_source(path)
        except BadInput as error:
            print(error)
            continue
        functions = functions_in(file)
        counts.update({"files": 1, "by the reference": len(tags), "by fixvote": len(functions)})
        for name, line in tags:
            word = re.findall(r"\w+|$", name)[0] if name.startswith("operator") else name.rpartition(".")[2]
            is_found = any(word in f.name and f.start_line <= line <= f.end_line for f in functions)
            record("by both", is_found, f"{path}:{line} {name}")
        for function in functions:
            target, where = Target(file, function), f"{path}:{function.start_line}"
            record("spliced back", not changes_of(splice(target, function.code)), where)
            if edit := careless_edit(target):
                counts["edited"] += 1
                record(
                    "edited exactly",
                    [c.after for c in changes_of(splice(target, edit[0]))] == [edit[1]],
                    where,
                )
    return counts


def check_humanevalfix(folder, name, verbose):
    language, counts = language_named(name).name, Counter()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        path, fixed_path = (root / f"{stem}{HUMANEVAL_FILES[name]}" for stem in ("program", "fixed"))
        for row in map(json.loads, (folder / f"{name}.jsonl").read_text().splitlines()):
            fixed = row["prompt"] + row["canonical_solution"]
            path.write_text(row["prompt"] + row["buggy_solution"])
            fixed_path.write_text(fixed)
            file, edits = read_source(path), []
            answers = {function.name: function for function in functions_in(read_source(fixed_path))}
            done = 0
            for function in functions_in(file):
                answer = answers.get(function.name)
                if answer and answer.code != function.code and function.start >= done:
                    done = function.end
                    reply = Reply(0, "Fix it\n\n" + fenced(answer.code, language))
                    sample = read_reply(reply, Bug(language, function.code), filters=True)
                    if not sample.rejection:
                        edits += splice(Target(file, function), sample.code, sample.imports)
                    elif verbose:
                        print(row["task_id"], function.name, sample.rejection)
            if patch := unified_diff(changes_of(edits), root):
                subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=root, input=patch, check=True)
            result = path.read_text()
            is_same = plain_tokens(result, language) == plain_tokens(fixed, language)
            counts.update({"bugs": 1, "same code": is_same})
            counts["same tokens"] += code_tokens(result, language) == code_tokens(fixed, language)
            counts["same bytes"] += result == fixed
            if verbose and not is_same:
                print(row["task_id"], "differs")
    return counts


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=["repositories", "humanevalfix"])
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--verbose", action="store_true", help="name each miss")
    options = parser.parse_args()
    if options.check == "humanevalfix":
        for name in HUMANEVAL_FILES:
            print(name, dict(check_humanevalfix(Path(options.paths[0]), name, options.verbose)), flush=True)
    else:
        for language, _, path in (pair.partition("=") for pair in options.paths):
            print(language, dict(check_repository(language, Path(path), options.verbose)), flush=True)


if __name__ == "__main__":
    main()
