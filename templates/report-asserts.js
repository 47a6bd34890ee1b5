const FILES_AT_A_TIME = 50;
const ASSERTS_SHOWN_OPEN = 40;

const ASSERT_FILTERS = {
  all: () => true,
  live: (state) => state.live.length > 0,
  dropped: (state) => state.live.length === 0,
  reached: (state) => state.reached === true,
  unreached: (state) => state.reached === false,
  changing: (state) => state.effect === "changes-state",
};

function liveCells(parent, live, data) {
  if (live.length <= 2) {
    element(parent, "small", `live in ${live.join(", ") || (data.isPartial ? "no cell that ran" : "no cell")}`);
    return;
  }
  const details = element(element(parent, "small"), "details", "", "more");
  element(details, "summary", `live in ${live.length} of ${data.cells} cells`);
  details.append(live.join(", "));
}

function assertRow(list, file, [line, expression, state], data) {
  const item = element(list, "li");
  element(item, "span", line, "line");
  element(item, "code", expression);
  const tags = element(item, "span", "", "tags");
  if (state.effect === "changes-state") element(tags, "span", "changes state", "tag error");
  if (state.reached === true) element(tags, "span", "reached", "tag passed");
  if (state.reached === false) element(tags, "span", "not reached", "tag warning");
  const [finding, isNew] = data.findings[`${file}:${line}`] ?? [];
  if (finding) element(tags, "a", isNew ? "new finding" : "finding").href = `#f-${finding}`;
  liveCells(tags, state.live, data);
}

// A file's rows are made when it is opened, and a page at a time.
function assertFile(parent, [name, rows], data, open) {
  const details = element(parent, "details");
  const summary = element(details, "summary");
  element(summary, "code", name);
  const having = (filter) => rows.filter(([, , state]) => ASSERT_FILTERS[filter](state)).length;
  const [changing, unreached] = ["changing", "unreached"].map(having);
  const tags = element(summary, "span", "", "tags");
  if (changing) element(tags, "span", `${changing} ${changing === 1 ? "changes" : "change"} state`, "tag error");
  if (unreached) element(tags, "span", `${unreached} not reached`, "tag warning");
  element(tags, "small", `${having("live")} of ${rows.length} live`);
  const list = element(details, "ul", "", "rows");
  const more = element(details, "button", "Show more lines");
  const lines = pagedList(list, more, ROWS_AT_A_TIME, (row) => assertRow(list, name, row, data));
  details.addEventListener("toggle", () => list.children.length || lines.show(rows));
  details.open = open;
  if (open) lines.show(rows);
}

function setUpAsserts(data) {
  const [search, choice, cell, body, more] = ["search", "choice", "cell", "files", "more"].map((id) => byId(`assert-${id}`));
  const states = data.states.map(([live, reached, effect]) => ({ live, reached, effect }));
  const files = data.files.map(([name, rows]) => [
    name,
    rows.map(([line, expression, state]) => [line, expression, states[state], `${name}:${line} ${expression}`.toLowerCase()]),
  ]);
  const total = (list) => list.reduce((sum, [, rows]) => sum + rows.length, 0);
  const select = (fits) => files.map(([name, rows]) => [name, rows.filter(fits)]).filter(([, rows]) => rows.length);
  let open = false;
  const list = pagedList(body, more, FILES_AT_A_TIME, (file) => assertFile(body, file, data, open));

  function whyNone(words) {
    const others = total(select(([, , , text]) => words.every((word) => text.includes(word))));
    if (others) return `The search finds ${counted(others, "assert")}, but the two menus hide all of them.`;
    return `No assert matches. ${data.whyAbsent}`;
  }

  function applyFilters() {
    const words = search.value.toLowerCase().split(/\s+/);
    const isInCell = (state) => !cell.value || state.live.includes(cell.value);
    const wanted = new Set(states.filter(ASSERT_FILTERS[choice.value]).filter(isInCell));
    const fits = ([, , state, text]) => wanted.has(state) && words.every((word) => text.includes(word));
    const matching = select(fits);
    const found = `${number(total(matching))} of ${number(total(files))}, in ${counted(matching.length, "file")}`;
    byId("assert-matches").textContent = matching.length ? found : whyNone(words);
    open = total(matching) <= ASSERTS_SHOWN_OPEN;
    list.show(matching);
  }

  keepControls([search, choice, cell], applyFilters);
  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-asserts]");
    const values = { "assert-search": "", "assert-choice": link?.dataset.asserts, "assert-cell": "" };
    if (link) goToControls(event, "asserts", values, applyFilters);
  });
}

if (byId("assert-data")) setUpAsserts(JSON.parse(byId("assert-data").textContent));
