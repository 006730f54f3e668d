"""A small Node project. Its test fails until "+ 1" goes."""

import json

CALC = "exports.add = function (a, b) {\n  return a + b + 1;\n};\n"
TEST = (
    "const assert = require('assert'), { it } = require('node:test');\n"
    "it('adds', () => {\n  assert.equal(require('./calc').add(1, 2), 3);\n});\n"
)


def package(test, scripts=None, **more):
    return json.dumps({"scripts": {"test": test} | (scripts or {}), **more})


def install(repo, name, script):
    """A shell script stands for the tool."""
    repo.write({".gitignore": "node_modules\n", f"node_modules/.bin/{name}": f"#!/bin/sh\n{script}\n"})
    (repo.path / "node_modules/.bin" / name).chmod(0o755)
