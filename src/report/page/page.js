// The graph page's script. All that comes from a step enters the page as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const { steps, edges } = JSON.parse(byId("data").textContent);
const [pane, panel, find] = [byId("graph"), byId("details"), byId("find")];
const svg = pane.querySelector("svg");
const nodes = [...svg.querySelectorAll(".step")];
const lines = [...svg.querySelectorAll(".edge")];
const introduction = [...panel.children];
const incoming = steps.map(() => []);
const outgoing = steps.map(() => []);
for (const edge of edges) {
  incoming[edge.to].push(edge);
  outgoing[edge.from].push(edge);
}
let selected = -1;
let scale = 1;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const block = (text, className = "") => text && make("pre", { className }, text.replace(/\n$/, ""));

function section(title, ...children) {
  return children.some(Boolean) && make("section", {}, make("h3", {}, title), ...children);
}

function links(entries) {
  const items = entries.slice(0, 50).map(([index, names]) => {
    const button = make("button", { onclick: () => select(index, true) }, steps[index].id);
    return make("li", {}, button, names && make("code", {}, names.join(", ")));
  });
  const more = entries.length > 50 && make("li", {}, `and ${entries.length - 50} more`);
  return items.length > 0 && make("ul", {}, ...items, more);
}

function descendants(index) {
  const found = new Set([index]);
  for (const step of found) for (const edge of outgoing[step] ?? []) found.add(edge.to);
  found.delete(index);
  return found;
}

function describe(index, affected) {
  const step = steps[index];
  const sentence = (text) =>
    text && make("p", {}, ...text.split("`").map((part, at) => (at % 2 ? make("samp", {}, part) : part)));
  const facts = [step.place, step.time, step.effects.length > 0 && `effects: ${step.effects.join(", ")}`];
  const displays = step.displays.map(({ image, text }) =>
    image ? make("img", { src: image, alt: text }) : block(text),
  );
  const versions = step.history.toReversed().map(({ at, source }, age) => {
    const summary = `Version ${step.history.length - age}, ${new Date(at).toLocaleString()}`;
    return make("details", {}, make("summary", {}, summary), block(source, "code-block"));
  });
  return [
    make("h2", {}, step.id, " ", make("span", { className: `badge ${step.status}` }, step.status)),
    make("p", { className: "facts" }, facts.filter(Boolean).join(" · ")),
    section("Why it ran", sentence(step.reason)),
    section("Next run", sentence(step.planned), sentence(step.blockedBy && `Blocked by ${step.blockedBy.join(", ")}`)),
    section("Source", block(step.source, "code-block")),
    section(
      step.status === "stale" ? "Output of its last execution" : "Output",
      ...[block(step.stdout), block(step.stderr, "stderr"), block(step.repr), ...displays, block(step.error, "error")],
    ),
    section("Reads", links(incoming[index].map((edge) => [edge.from, edge.names]))),
    section(
      `An edit would make ${affected.size} ${affected.size === 1 ? "step" : "steps"} stale`,
      links([...affected].sort((a, b) => a - b).map((at) => [at])),
    ),
    section("History", ...versions),
  ].filter(Boolean);
}

function select(index, focus) {
  selected = index;
  const affected = descendants(index);
  const sources = new Set(incoming[index]?.map((edge) => edge.from));
  svg.classList.toggle("selecting", index >= 0);
  for (const [at, node] of nodes.entries()) {
    node.classList.toggle("affected", affected.has(at));
    node.classList.toggle("source", sources.has(at));
    if (at === index || node.ariaPressed === "true") node.setAttribute("aria-pressed", String(at === index));
    if (index >= 0 && (at === index || node.tabIndex === 0)) node.tabIndex = at === index ? 0 : -1;
  }
  for (const [at, { from, to }] of edges.entries()) {
    lines[at].classList.toggle("affected", from === index || affected.has(from));
    // The selected step's own edges are drawn last, over the others.
    if (lines[at].classList.toggle("near", from === index || to === index)) nodes[0].before(lines[at]);
  }
  panel.replaceChildren(...(index >= 0 ? describe(index, affected) : introduction));
  panel.scrollTop = 0;
  if (focus) nodes[index]?.focus({ preventScroll: true });
  nodes[index]?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function zoom(to) {
  const { width, height } = svg.viewBox.baseVal;
  const centre = [pane.scrollLeft + pane.clientWidth / 2, pane.scrollTop + pane.clientHeight / 2].map(
    (at) => at / scale,
  );
  scale = Math.min(3, Math.max(0.05, to));
  svg.setAttribute("width", width * scale);
  svg.setAttribute("height", height * scale);
  pane.scrollTo(centre[0] * scale - pane.clientWidth / 2, centre[1] * scale - pane.clientHeight / 2);
}

function fitting() {
  const { width, height } = svg.viewBox.baseVal;
  return Math.min(1, (pane.clientWidth - 2) / width, (pane.clientHeight - 2) / height);
}

function matches() {
  const wanted = find.value.trim().toLowerCase();
  const having = (key) => [...steps.keys()].filter((at) => wanted && steps[at][key].toLowerCase().includes(wanted));
  const exact = steps.findIndex((step) => step.id.toLowerCase() === wanted);
  return [...new Set([...(exact < 0 ? [] : [exact]), ...having("id"), ...having("source")])];
}

const zooms = { "+": () => zoom(scale * 1.25), "-": () => zoom(scale / 1.25), 0: () => zoom(fitting()) };
const moves = {
  ArrowDown: (at) => Math.min(steps.length - 1, selected < 0 ? at : at + 1),
  ArrowUp: (at) => Math.max(0, at - 1),
  ArrowLeft: (at) => Math.max(...incoming[at].map((edge) => edge.from)),
  ArrowRight: (at) => Math.min(...outgoing[at].map((edge) => edge.to)),
  Home: () => 0,
  End: () => steps.length - 1,
  Enter: (at) => at,
  " ": (at) => at,
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target === find) {
    const found = matches();
    if (key === "Enter" && found.length > 0) select(found[(found.indexOf(selected) + 1) % found.length]);
    else if (key === "Escape" || key === "ArrowDown") select(Math.max(0, selected), true);
    else return;
  } else if (key === "/") find.focus();
  else if (key === "Escape") select(-1);
  else if (zooms[key]) zooms[key]();
  else if (moves[key] && steps.length > 0 && (target === document.body || pane.contains(target))) {
    const to = moves[key](Math.max(0, selected, nodes.indexOf(target)));
    if (steps[to]) select(to, true);
  } else return;
  event.preventDefault();
});
find.addEventListener("input", () => {
  const found = matches();
  byId("matches").value = find.value ? `${found.length} found` : "";
  if (found.length > 0) select(found[0]);
});
pane.addEventListener("click", ({ target }) => {
  if (target !== pane) select(nodes.indexOf(target.closest(".step")), true);
});
byId("in").addEventListener("click", zooms["+"]);
byId("out").addEventListener("click", zooms["-"]);
byId("fit").addEventListener("click", zooms[0]);

// Shrink a graph to fit only while its text stays readable.
if (fitting() > 0.7) zoom(fitting());
else nodes[0]?.scrollIntoView({ block: "nearest", inline: "center" });
