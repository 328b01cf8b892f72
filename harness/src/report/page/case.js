// Draws one case.
"use strict";
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const lastObjects = JSON.parse(byId("objects").textContent);
const LANES = { step: "Steps", object: "Revisions", request: "Requests", event: "Events", log: "Log" };

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(2).filter((child) => child !== undefined && child !== false));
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

function causes({ refused = [], events, errors = [] }) {
  const rows = [["Refused request", refused], ["Warning event", events], ["Error in the log", errors]]
    .flatMap(([kind, lines]) => lines.map((line) => element("tr", {}, element("th", {}, kind), element("td", {}, line))));
  return rows.length > 0 && [element("h3", {}, "Likely causes"), element("table", { id: "causes" }, rows)];
}

// Splits a line into its message and its other fields, if all or the end of it is JSON.
function readLine(text) {
  const start = text.indexOf("{");
  try {
    const { level, ts, time, msg, message, stacktrace, error, ...fields } = JSON.parse(text.slice(start));
    const words = [text.slice(0, start).replace(/^\d{4}-\S+\s+/, "").trim(), level, msg ?? message].filter(Boolean).join(" ");
    const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));
    return [error === undefined ? words : `${words}: ${show(error)}`,
      Object.entries(fields).map(([key, value]) => ` ${key}=${show(value)}`).join("")];
  } catch {
    return [text, ""];
  }
}

function log(lines) {
  const search = element("input", { type: "search", placeholder: "Search the log", ariaLabel: "Search the log" });
  const errorsOnly = element("input", { type: "checkbox" });
  const rows = lines.map((line) => {
    const [words, fields] = readLine(line.text);
    return element("tr", { className: line.marked ? "marked" : "" }, element("td", {}, seconds(line.at)),
      element("td", {}, line.subject), element("td", {}, words, element("span", {}, fields)));
  });
  search.oninput = errorsOnly.onchange = () => rows.forEach((row, index) => {
    const found = [row.textContent, lines[index].text].some((text) => text.toLowerCase().includes(search.value.toLowerCase()));
    row.hidden = !found || (errorsOnly.checked && !lines[index].marked);
  });
  return lines.length > 0 && element("section", { id: "log" }, element("h3", {}, "Log"), search,
    element("label", {}, errorsOnly, " Errors only"), element("div", {}, element("table", {}, rows)));
}

function objects({ shown = [], more = 0 } = {}, namespace) {
  const entries = shown.map((object) => {
    const { name, namespace: home } = object.metadata;
    const place = home === namespace ? "" : home ? ` (in ${home})` : " (cluster-wide)";
    return element("details", {}, element("summary", {}, `${object.kind} ${name}${place}`),
      element("pre", {}, JSON.stringify(object, null, 2)));
  });
  return entries.length > 0 && element("section", { id: "last" }, element("h3", {}, "Objects at the end"), entries,
    more > 0 && element("p", {}, `The evidence folder has ${more} more.`));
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
      element("pre", {}, `${finding.file}:${finding.line}: ${finding.check}\n${finding.message}`),
      causes(finding),
      finding.differences.length > 0 && element("h3", {}, "Differences"),
      table(["Object", "Path", "Expected", "Last seen"], finding.differences.map((it) => [it.object, it.path, it.expected, it.actual])),
      element("pre", {}, `rerun: ${finding.rerun}`),
    ],
    moments.length > 0 && element("section", {},
      element("h3", {}, "Timeline"),
      item.momentsLeftOut && element("p", {}, `The first ${item.momentsLeftOut} revisions, requests and lines are left out.`),
      timeline(moments),
      element("div", { id: "moment" }, element("p", {}, "Click a mark to see what happened there."))),
    log(moments.filter((moment) => moment.lane === "log")),
    objects(lastObjects[report.cases.indexOf(item)], item.namespace)));
}
