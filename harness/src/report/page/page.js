// Draws the header and the list of cases.
const VERDICTS = ["failed", "inconclusive", "known-failure", "skipped", "passed"];
// The list grows by this much at a time, so that the page opens as fast with 10,000 cases as with 10.
const PAGE = 200;

const cases = VERDICTS.flatMap((verdict) => report.cases.filter((item) => item.verdict === verdict));
// In a control run it is the passes that need a look.
const TROUBLES = report.withoutSystem ? ["passed"] : ["failed", "inconclusive"];
const shown = new Set(cases.some((item) => TROUBLES.includes(item.verdict)) ? TROUBLES : VERDICTS);
let matching = [];

function showMore() {
  const list = byId("cases");
  list.append(...matching.slice(list.children.length, list.children.length + PAGE).map((item) => {
    const button = element("button", { className: item.verdict, title: item.verdict }, title(item));
    button.onclick = () => { choose(button, list); showCase(item); };
    return element("li", {}, button);
  }));
  const left = matching.length - list.children.length;
  Object.assign(byId("more"), { hidden: left === 0, textContent: `Show more (${left} left)` });
}

function filter() {
  const wanted = byId("search").value.toLowerCase();
  matching = cases.filter((item) => shown.has(item.verdict) && item.id.toLowerCase().includes(wanted));
  byId("cases").replaceChildren();
  showMore();
}

for (const [verdict, own] of Map.groupBy(cases, (item) => item.verdict)) {
  const box = element("input", { type: "checkbox", name: verdict, checked: shown.has(verdict) });
  box.onchange = () => { shown[box.checked ? "add" : "delete"](verdict); filter(); };
  byId("verdicts").append(element("label", { className: verdict }, box, ` ${own.length} ${verdict}`));
}
const about = [report.withoutSystem && "control run (--without-system)", report.started,
  report.cluster && `${report.cluster.provider}, Kubernetes ${report.cluster.serverVersion}`,
  `run ${report.run}`, `Seaworthy ${report.seaworthy}`, `exit code ${report.exitCode}`];
byId("about").append(about.filter(Boolean).join(" · "));
byId("problems").append(...report.problems.map((problem) => element("pre", {}, `${problem.kind}: ${problem.message}`)));
byId("problems").append(...(report.simulated ?? []).map((it) =>
  element("pre", { className: "remark" }, `only simulated in ${it.system}: ${it.part}`)));
const conclusions = JSON.parse(byId("conclusions").textContent);
if (conclusions.length > 0) {
  const { server, identity, command } = report.certificate ?? {};
  const facts = [server && `server: ${server}`, identity && `identity: ${identity}`, command && `repeat: ${command}`,
    ...report.suites.map((suite) => `suite ${suite.name}: ${suite.digest}`)];
  byId("problems").append(element("details", {}, element("summary", {}, conclusions[0]),
    element("pre", {}, [...conclusions.slice(1), ...facts.filter(Boolean)].join("\n"))));
}
byId("search").oninput = filter;
byId("more").onclick = showMore;
filter();
byId("cases").querySelector("button")?.click();
