"use strict";
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const VERDICTS = ["failed", "inconclusive", "known-failure", "skipped", "passed"];
const LANES = { step: "Steps", object: "Revisions", request: "Requests", event: "Events", log: "Log" };
// The list grows by this much at a time, so that the page opens as fast with 10,000 cases as with 10.
const PAGE = 200;

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== undefined && child !== false));
  return node;
}

function table(heads, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return rows.length > 0 && element("table", {}, line("th", heads), rows.map((row) => line("td", row)));
}

function choose(button, among) {
  among.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
}

const title = (item) => item.id + (item.repetition > 1 ? ` #${item.repetition}` : "") + (item.flaky ? " (flaky)" : "")
  + (item.remarks ? " (with remarks)" : "");
const seconds = (value) => (value < 1 ? `${Math.round(value * 1000)} ms` : `${value.toFixed(2)} s`);

function showMoment(moment) {
  const when = seconds(moment.at) + (moment.until === undefined ? "" : ` to ${seconds(moment.until)}`);
  const changes = (moment.changes ?? []).map((it) => [it.path, it.before ?? "(absent)", it.after ?? "(absent)"]);
  byId("moment").replaceChildren(
    element("div", {}, element("h3", {}, `${moment.subject}, at ${when}`), element("pre", {}, moment.text),
      table(["Field", "Before", "After"], changes)));
}

function timeline(moments) {
  const end = Math.max(0.001, ...moments.map((moment) => moment.until ?? moment.at));
  const percent = (time) => `${(100 * Math.max(0, time)) / end}%`;
  const row = (label, className, marks) =>
    element("div", { className }, element("span", { title: label }, label), element("div", { className: "track" }, marks));
  const chart = element("div", { id: "timeline" });
  const mark = (moment) => {
    const button = element("button", { className: moment.marked ? "marked" : "", title: moment.text });
    button.style.left = percent(moment.at);
    button.style.width = percent((moment.until ?? moment.at) - moment.at);
    button.onclick = () => { choose(button, chart); showMoment(moment); };
    return button;
  };
  let ticks = [0, 0.25, 0.5, 0.75].map((part) => {
    const tick = element("span", {}, seconds(part * end));
    tick.style.left = percent(part * end);
    return tick;
  });
  for (const [lane, name] of Object.entries(LANES)) {
    const subjects = Map.groupBy(moments.filter((moment) => moment.lane === lane), (moment) => moment.subject);
    if (subjects.size === 0) continue;
    chart.append(row(name, "row lane", ticks));
    ticks = [];
    for (const [subject, own] of subjects) chart.append(row(subject, `row ${lane}`, own.map(mark)));
  }
  return chart;
}

function showCase(item) {
  const { finding, timeline: moments = [] } = item;
  const facts = [item.description, item.system && `system ${item.system}`, item.namespace && `namespace ${item.namespace}`,
    item.namespace && seconds(item.seconds), !report.withoutSystem && item.unexpectedPass && "listed as a known failure, but it passes",
    report.withoutSystem && item.verdict === "passed" && "it passes without the system",
    item.flaky && `flaky: passed on retry ${item.retries}; this is its first failure`];
  byId("case").replaceChildren(element("div", {},
    element("h2", { className: item.verdict }, element("span", {}, item.verdict), " ", title(item)),
    element("p", {}, facts.filter(Boolean).join(" · ")),
    item.reason && element("pre", {}, item.reason),
    (item.remarks ?? []).map((remark) => element("pre", { className: "remark" }, `remark: ${remark}`)),
    finding && [
      element("pre", {}, `${finding.file}:${finding.line}: ${finding.check}\n${finding.message}\nrerun: ${finding.rerun}`),
      table(["Object", "Path", "Expected", "Last seen"], finding.differences.map((it) => [it.object, it.path, it.expected, it.actual])),
    ],
    moments.length > 0 && [
      element("h3", {}, "Timeline"),
      item.momentsLeftOut && element("p", {}, `The first ${item.momentsLeftOut} revisions, requests and lines are left out.`),
      timeline(moments),
      element("div", { id: "moment" }, element("p", {}, "Click a mark to see what happened there.")),
    ]));
}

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
