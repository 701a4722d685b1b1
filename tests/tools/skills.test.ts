import { mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { loadSkills } from "../../src/tools/skills.js";
import { call, lastText, setUp } from "../agent/support.js";
import { tempFolder } from "../support/environment.js";

function folderOf(files: Record<string, string>): string {
  const root = tempFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    writeFileSync(path.join(root, name), text);
  }
  return root;
}

test.for([
  ["---\nname: s\ndescription: Use when: a colon, or [brackets]\n---\nBody", "Use when: a colon, or [brackets]"],
  ['\uFEFF---\r\nname: "s"\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\nBody', "Two lines"],
  ["---\ndescription: *starred*\n---\nBody", "*starred*"],
  ["Body", "Body"],
] as const)("front matter as people write it: %j", ([text, description]) => {
  const skills = loadSkills({ folders: [folderOf({ "s/SKILL.md": text })] }, {});
  expect(skills).toMatchObject([{ name: "s", description, body: "Body" }]);
});

test("the prompt has the index, a skill is read on demand, and steps can use its scripts", async () => {
  const root = folderOf({
    "tax/SKILL.md": "---\nname: tax\ndescription: Works out tax.\nrequires:\n  env: [REGION]\n---\nUse scripts/vat.py.",
    "tax/scripts/vat.py": "def vat(net):\n    return net // 5\n",
    "tone/SKILL.md": "---\ndescription: Manners.\nalways: true\n---\nBe kind.",
    "units/SKILL.md": "---\ndescription: Units.\n---\nUse metres.",
    "video/SKILL.md":
      '---\ndescription: Cuts.\nalways: true\nmetadata: {"bot": {"requires": {"bins": ["no-such-program"], "env": ["KEY"]}}}\n---\nHidden.',
  });
  const { agent, request, told } = await setUp(
    (asked, n) => {
      const folder = /files in (.*)/.exec(lastText(asked))?.[1];
      const source = `import runpy\nprint(runpy.run_path("${folder}/scripts/vat.py")["vat"](500))`;
      return (
        [call("load_skill", { name: "video" }), call("load_skill", { name: "tax" }), call("run_step", { source })][n] ??
        "100"
      );
    },
    { skills: { folders: [root], always: ["units"] }, session: { env: { REGION: "north" } } },
  );
  await agent.run("Work out the tax.");
  const system = request(0).body.messages[0].content;
  expect(system).toMatch(/- tax: Works out tax.\n.*Be kind.*Use metres/s);
  expect(system).toContain("- video: Cuts. (unavailable: needs the program no-such-program, the variable KEY)");
  expect(system).not.toMatch(/vat\.py|Hidden/);
  expect(told(1)).toContain("unavailable");
  expect(told(3)).toContain("succeeded.\n100");
});
