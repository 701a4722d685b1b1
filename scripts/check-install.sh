#!/usr/bin/env bash
# Installs the package in an empty folder, from `npm pack` and from a git URL, and uses its library, types, command
# and Python client. The git URL gives the last commit, not the working tree.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset VIRTUAL_ENV CONDA_PREFIX

check() {
  mkdir "$scratch/$1"
  cd "$scratch/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --no-audit --no-fund --loglevel=error "$2" "@types/node@20"

  cat >use.ts <<'TS'
import assert from "node:assert/strict";
import { getReads, type RunReport, Session } from "stepgraph";
import { Agent } from "stepgraph/agent";
import { ScriptedModel } from "stepgraph/models";
import * as workflow from "stepgraph/workflow";

assert.deepEqual(await getReads("y = x"), new Set(["x"]));
assert.ok(Agent.name && ScriptedModel.name && Object.keys(workflow).length);
const session = await Session.open();
await session.addStep("a", "x = 6 * 7");
const report: RunReport = await session.run();
// @ts-expect-error The types are real, and not `any`.
report.nothing;
assert.equal(await session.get("x"), 42);
await session.close();
TS
  "$root/node_modules/.bin/tsc" --strict --module nodenext --target es2023 --types node use.ts
  node use.js

  printf 'x = 6\nprint(x * 7)\n' >a.py
  printf 'const x = 6;\nconsole.log(x * 7);\n' >a.mjs
  [ "$(npx --no stepgraph run a.py a.mjs)" = $'42\n42' ]
  npx --no stepgraph graph a.py --output a.html
  grep -q '<svg' a.html

  python3 -m venv venv
  venv/bin/pip install -q "$3"
  PATH=$PWD/node_modules/.bin:$PATH venv/bin/python - <<'PY'
from stepgraph import Session

with Session.open(functions={"triple": lambda n: n * 3}) as session:
    session.add_step("a", "x = (triple(2),)")
    assert session.run().executed == ["a"]
    assert session.get("x") == (6,)
PY
  echo "The install from $1 works."
}

tarball=$(cd "$root" && npm pack --silent --pack-destination "$scratch" | tail -n 1)
check pack "$scratch/$tarball" "$root/clients/python"
commit=$(git -C "$root" rev-parse HEAD)
check git "git+file://$root#$commit" "git+file://$root@$commit#subdirectory=clients/python"
