"use strict";

const ROWS_AT_A_TIME = 200;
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
    if (event.key === "/" && event.target !== filter && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      filter.focus();
    }
  });
  applyFilter();
}

document.addEventListener("click", (event) => {
  if (event.target.matches(".command button")) copy(event.target);
});
if (byId("test-data")) setUpTestTable(JSON.parse(byId("test-data").textContent));
