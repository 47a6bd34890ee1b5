const FAILING = ["failed", "crashed", "timeout", "not-run"];

// `Suite::case`, `Suite/case` and `Suite.case` are one name.
const comparable = (text) => text.toLowerCase().replace(/\s*(?:::|[./\\])\s*/g, ".");

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

function readRows(pack, data) {
  const [packedKinds, runs] = JSON.parse(pack);
  const kinds = packedKinds.map(([outcomes, indexes]) => {
    const causes = indexes.map((index) => data.causes[index]);
    const seen = new Set(outcomes.filter((outcome) => outcome !== "missing"));
    const isNotable = causes.length > 0 || seen.size > 1 || FAILING.some((outcome) => seen.has(outcome));
    return { outcomes, causes, isNotable };
  });
  return runs.flatMap(([kind, names]) => {
    const keys = comparable(names.join("\0")).split("\0");
    return names.map((name, index) => ({ name, key: keys[index], kind: kinds[kind] }));
  });
}

function namesOutcome(word, outcome) {
  if (/^fail(s|ing|ures?)?$/.test(word)) return FAILING.includes(outcome);
  const stem = word.replace(/(es|ing|s)$/, "");
  return word === outcome || (stem.length > 2 && outcome.startsWith(stem));
}

// A word may name an outcome, an outcome in one cell (`Debug=crashed`), or findings and gaps by their anchors.
function kindTest(word, cells) {
  const [, cell, outcome] = word.match(/^(.+)=([a-z-]+)$/) ?? [];
  const column = cells.findIndex((id) => comparable(id).replaceAll(" ", "") === cell);
  const anchors = new Set(word.split(",").flatMap((part) => [part.replace("#", ""), `f-${part.replace("#", "")}`]));
  const answers = new Map();
  const ask = (kind) =>
    column >= 0
      ? kind.outcomes[column] === outcome
      : kind.causes.some(([anchor]) => anchors.has(anchor)) || kind.outcomes.some((each) => namesOutcome(word, each));
  return (kind) => answers.get(kind) ?? answers.set(kind, ask(kind)).get(kind);
}

function selectRows(rows, query, cells) {
  if (!query) return rows.filter((row) => row.kind.isNotable);
  const exact = query.match(/^"(.*)"$/);
  if (exact) return rows.filter((row) => row.name === exact[1]);
  const whole = comparable(query);
  const words = whole.split(/\s+/).map((word) => [word, kindTest(word, cells)]);
  const found = rows.filter((row) => words.every(([word, fits]) => row.key.includes(word) || fits(row.kind)));
  const named = found.findIndex((row) => row.key === whole);
  if (named > 0) found.unshift(...found.splice(named, 1));
  return found;
}

// A narrow screen shows few columns, so there the name's cell says where the test went wrong.
function inBrief(outcomes, cells) {
  const present = new Set(outcomes);
  if (present.size === 1) return `${outcomes[0]} in every cell`;
  present.delete("passed");
  const where = (outcome) => cells.filter((_, index) => outcomes[index] === outcome);
  const say = (ids) => (ids.length > 2 ? counted(ids.length, "cell") : ids.join(", "));
  return [...present].map((outcome) => `${outcome} in ${say(where(outcome))}`).join("; ");
}

function testRow(body, { name, kind }, cells) {
  const row = element(body, "tr");
  const header = element(row, "th");
  header.scope = "row";
  element(header, "span", name, "test");
  element(header, "small", inBrief(kind.outcomes, cells), "brief");
  for (const [anchor, label] of kind.causes) {
    const [, start, line] = label.match(/^(.*?)(:\d+)?$/);
    const link = element(header, "a", start, "cause");
    link.href = `#${anchor}`;
    if (line) element(link, "span", line, "word");
  }
  for (const outcome of kind.outcomes) element(row, "td", outcome, outcome);
}

function setUpTests(data) {
  const [filter, body, more] = ["filter", "test-rows", "more"].map(byId);
  let rows = data.plain.flatMap((pack) => readRows(pack, data));
  let unread = data.packed.length ? "Still reading the other tests." : "";

  function summary(query, found, shown) {
    const first = shown < found ? ` The first ${shown} are shown.` : "";
    if (!query && !found) return unread || `No test fails or differs. Type a name to look up any of the ${number(data.total)}.`;
    if (!query) return `${number(found)} of ${counted(data.total, "test")} fail or differ. The filter finds the others too.${first}`;
    if (!found) return unread || `No test matches. ${data.whyAbsent}`;
    return `${number(found)} of ${counted(data.total, "test")}.${first} ${unread}`;
  }

  const list = pagedList(body, more, ROWS_AT_A_TIME, (row) => testRow(body, row, data.cells), (found, shown) => {
    byId("matches").textContent = summary(filter.value.trim(), found, shown).trim();
  });
  const apply = () => list.show(selectRows(rows, filter.value.trim(), data.cells));
  keepControls([filter], apply);

  document.addEventListener("click", (event) => {
    const link = event.target.closest("[data-tests]");
    if (link) goToControls(event, "tests", { filter: link.dataset.tests }, apply);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input") && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      filter.focus();
    }
  });
  if (!unread) return;
  Promise.all(data.packed.map(unpack))
    .then((packs) => {
      rows = rows.concat(packs.flatMap((pack) => readRows(pack, data)));
      unread = "";
    })
    .catch(() => (unread = "This browser cannot unpack the other tests. report.json has them."))
    .then(apply);
}

if (byId("test-data")) setUpTests(JSON.parse(byId("test-data").textContent));
