"use strict";

const ROWS_AT_A_TIME = 200;
const FILES_AT_A_TIME = 50;
const ASSERTS_SHOWN_OPEN = 40;
const byId = (id) => document.getElementById(id);

async function copy(button) {
  const source = button.previousElementSibling;
  let copied = true;
  try {
    await navigator.clipboard.writeText(source.textContent);
  } catch {
    // A page served over plain HTTP has no clipboard API.
    getSelection().selectAllChildren(source);
    copied = document.execCommand("copy");
  }
  button.textContent = byId("announcer").textContent = copied ? "Copied" : "Selected";
  setTimeout(() => {
    button.textContent = "Copy";
    byId("announcer").textContent = "";
  }, 2000);
}

function testRow(name, outcomes) {
  const row = document.createElement("tr");
  const header = row.appendChild(document.createElement("th"));
  header.scope = "row";
  header.textContent = name;
  for (const outcome of outcomes) {
    const cell = row.insertCell();
    cell.className = outcome;
    cell.textContent = outcome;
  }
  return row;
}

function setUpTestTable(data) {
  const [filter, body, more] = ["filter", "test-rows", "more"].map(byId);
  const patterns = data.patterns.map((pattern) => pattern.map((outcome) => outcome ?? "absent"));
  const outcomeWords = patterns.map((pattern) => new Set(pattern));
  let matching = [];

  function showMore() {
    const next = matching.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME);
    body.append(...next.map(([name, pattern]) => testRow(name, patterns[pattern])));
    more.hidden = body.rows.length === matching.length;
    const shown = more.hidden ? "" : `, first ${body.rows.length} shown`;
    byId("matches").textContent = `${matching.length} of ${data.rows.length}${shown}`;
  }

  function applyFilter() {
    const words = filter.value.toLowerCase().split(/\s+/);
    matching = data.rows.filter(([name, pattern]) =>
      words.every((word) => name.toLowerCase().includes(word) || outcomeWords[pattern].has(word)),
    );
    body.replaceChildren();
    showMore();
  }

  filter.addEventListener("input", applyFilter);
  more.addEventListener("click", showMore);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input") && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      filter.focus();
    }
  });
  applyFilter();
}

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

const ASSERT_FILTERS = {
  all: () => true,
  live: (state) => state.live.length > 0,
  dropped: (state) => state.live.length === 0,
  reached: (state) => state.reached === true,
  unreached: (state) => state.reached === false,
  changing: (state) => state.effect === "changes-state",
};

function assertRow(list, [line, expression, state], cells) {
  const item = element(list, "li");
  element(item, "span", line, "line");
  element(item, "code", expression);
  const tags = element(item, "span", "", "tags");
  if (state.effect === "changes-state") element(tags, "span", "changes state", "tag error");
  if (state.reached === true) element(tags, "span", "reached", "tag passed");
  if (state.reached === false) element(tags, "span", "not reached", "tag warning");
  let where = `live in ${state.live.length} of ${cells} cells`;
  if (state.live.length <= 2) where = `live in ${state.live.join(", ") || "no cell"}`;
  element(tags, "small", where).title = state.live.join(", ");
}

// A file's rows are made when it is opened, and a page at a time.
function assertFile(parent, [name, rows], cells, open) {
  const details = element(parent, "details");
  const summary = element(details, "summary");
  element(summary, "code", name);
  const number = (filter) => rows.filter(([, , state]) => ASSERT_FILTERS[filter](state)).length;
  const [changing, unreached] = ["changing", "unreached"].map(number);
  const tags = element(summary, "span", "", "tags");
  if (changing) element(tags, "span", `${changing} ${changing === 1 ? "changes" : "change"} state`, "tag error");
  if (unreached) element(tags, "span", `${unreached} not reached`, "tag warning");
  element(tags, "small", `${number("live")} of ${rows.length} live`);
  const list = element(details, "ul", "", "rows");
  const more = element(details, "button", "Show more lines");
  function showMore() {
    const shown = list.children.length;
    for (const row of rows.slice(shown, shown + ROWS_AT_A_TIME)) assertRow(list, row, cells);
    more.hidden = list.children.length === rows.length;
  }
  more.addEventListener("click", showMore);
  details.addEventListener("toggle", () => list.children.length || showMore());
  details.open = open;
  if (open) showMore();
}

function setUpAsserts(data) {
  const [search, choice, cell, body, more] = ["search", "choice", "cell", "files", "more"].map((id) => byId(`assert-${id}`));
  const states = data.states.map(([live, reached, effect]) => ({ live, reached, effect }));
  const files = data.files.map(([name, rows]) => [
    name,
    rows.map(([line, expression, state]) => [line, expression, states[state], `${name}:${line} ${expression}`.toLowerCase()]),
  ]);
  const total = (list) => list.reduce((sum, [, rows]) => sum + rows.length, 0);
  let matching = [];

  function showMore() {
    const shown = body.children.length;
    const open = total(matching) <= ASSERTS_SHOWN_OPEN;
    for (const file of matching.slice(shown, shown + FILES_AT_A_TIME)) assertFile(body, file, data.cells, open);
    more.hidden = body.children.length === matching.length;
  }

  function applyFilters() {
    const words = search.value.toLowerCase().split(/\s+/);
    const isInCell = (state) => !cell.value || state.live.includes(cell.value);
    const wanted = new Set(states.filter(ASSERT_FILTERS[choice.value]).filter(isInCell));
    const fits = ([, , state, text]) => wanted.has(state) && words.every((word) => text.includes(word));
    matching = files.map(([name, rows]) => [name, rows.filter(fits)]).filter(([, rows]) => rows.length);
    const where = `${matching.length} ${matching.length === 1 ? "file" : "files"}`;
    byId("assert-matches").textContent = `${total(matching)} of ${total(files)}, in ${where}`;
    body.replaceChildren();
    showMore();
  }

  for (const control of [search, choice, cell]) control.addEventListener("input", applyFilters);
  more.addEventListener("click", showMore);
  applyFilters();
}

document.addEventListener("click", (event) => {
  if (event.target.matches(".command button")) copy(event.target);
});
if (byId("test-data")) setUpTestTable(JSON.parse(byId("test-data").textContent));
if (byId("assert-data")) setUpAsserts(JSON.parse(byId("assert-data").textContent));
