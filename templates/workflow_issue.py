"""Keeps the tracking issue in step with the nightly's report. The report is data, and none of it is run."""

import json
import os
import re
from pathlib import Path

from workflow_github import every, request

env = os.environ
BOT = "github-actions[bot]"
NO_VERDICT = "no-verdict"
# An issue or a comment holds 65,536 characters.
MOST_IDS, ROOM_FOR_A_LIST = 3000, 15000
# The issue's first line says what it has told so far. A night that could not write is thus made up for.
STATE = re.compile(rf"<!-- {re.escape(env['TRACKER'])} run (\d+):([\w -]*) -->")
RUN = int(env["GITHUB_RUN_ID"])
RUN_LINK = f"[run {RUN}]({env['GITHUB_SERVER_URL']}/{env['GITHUB_REPOSITORY']}/actions/runs/{RUN})"


def code(text):
    """In a code span, GitHub sees no markup, no mention and no reference."""
    text = "".join(each if each.isprintable() else " " for each in str(text)[:200])
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}"


def some(texts):
    return ", ".join(map(code, texts[:3])) + (f" and {len(texts) - 3} more" if texts[3:] else "")


def line(finding):
    place = finding.get("location")
    where = " at " + code(":".join(str(part) for part in (place["file"], place["line"]) if part)) if place else ""
    facts = [f"{code(finding['title'])}{where}", f"Cells: {some(finding['failing'])}"]
    if finding["tests"]:
        facts.append(f"Tests: {some(finding['tests'])}")
    if re.fullmatch("[0-9a-f]{40,64}", finding.get("introduced_by") or ""):
        facts.append(f"It came in with {finding['introduced_by']}")
    return ". ".join([*facts, f"Id: {code(finding['id'])}."])


def section(heading, lines):
    shown, room = [], ROOM_FOR_A_LIST
    for text in lines:
        room -= len(text.encode()) + 3
        if room < 0:
            shown.append(f"- The report has {len(lines) - len(shown)} more.")
            break
        shown.append(f"- {text}")
    return "\n".join([f"### {heading}", "", *shown, "", ""]) if lines else ""


def is_error(finding):
    return finding["severity"] == "error" and not finding["known"] and re.fullmatch("[0-9a-f]{8}", finding["id"])


def read_report():
    try:
        return json.loads(Path(env["REPORT"]).read_bytes())
    except FileNotFoundError:
        return {"verdict": "incomplete", "problems": ["The run left no report."], "findings": []}


def open_errors(report, told):
    """A line for each error that this night has, or has not shown to be gone, by its id."""
    errors = {}
    if report["verdict"] == "incomplete":
        gaps = [gap["reason"] for gap in report.get("gaps", []) if gap["blocks"] and not gap["known"]]
        reasons = list(dict.fromkeys([*report["problems"], *gaps]))
        errors[NO_VERDICT] = f"The run reached no verdict: {some(reasons)}"
    errors.update((each["id"], line(each)) for each in report["findings"] if is_error(each))
    seen = {each["id"] for each in report["findings"]}
    for each in report.get("unverified", []):
        if each["id"] in told - seen:
            errors[each["id"]] = f"{line(each)} This run could not check it."
    if not report.get("history") and report["verdict"] != "pass":
        for name in sorted(told - seen - {NO_VERDICT}):
            errors[name] = f"{code(name)}, which this run could not check."
    return errors


def changes(report, told, errors):
    """The text of the comment. Empty if nothing is new or fixed."""
    earlier = {each["id"]: line(each) for each in [*report["findings"], *report.get("fixed", [])]}
    fixed = {each["id"] for each in report.get("fixed", [])}
    gone = sorted(told - errors.keys() - {NO_VERDICT})
    new = [errors[name] for name in list(errors)[:MOST_IDS] if name not in told]
    return (
        section("New", new)
        + section("Fixed", [earlier[name] for name in gone if name in fixed])
        + section("No longer an error", [earlier.get(name, code(name)) for name in gone if name not in fixed])
        + ("The nightly reaches a verdict again.\n\n" if NO_VERDICT in told - errors.keys() else "")
    )


def find_issue():
    """Anybody can paste the first line into an issue, so its author counts too."""
    for issue in every("/issues?state=all&creator=github-actions%5Bbot%5D&sort=created&direction=desc&per_page=100"):
        state = STATE.match(issue["body"] or "")
        if state and "pull_request" not in issue and issue["user"]["login"] == BOT:
            return issue, int(state[1]), set(state[2].split())
    return None, 0, set()


def is_overtaken(branch):
    """Whether this is a rerun of a night that a later one has followed."""
    if env["GITHUB_RUN_ATTEMPT"] == "1":
        return False
    runs = request("GET", f"/actions/workflows/{Path(env['NIGHTLY']).name}/runs?status=completed&per_page=100")
    return any(run["id"] > RUN and run["head_branch"] == branch for run in runs["workflow_runs"])


def update(issue, told):
    report = read_report()
    errors = open_errors(report, told)
    body = f"<!-- {env['TRACKER']} run {RUN}: {' '.join(list(errors)[:MOST_IDS])} -->\n"
    body += section("Open errors", list(errors.values())) or "There are no errors.\n\n"
    body += f"This is from {RUN_LINK}, whose artifact `{env['TRACKER']}-report` has the whole report."
    body += " Each night rewrites this text."
    if not issue:
        return errors and request("POST", "/issues", {"title": env["TITLE"], "body": body})
    fields = {"body": body}
    if not errors:
        fields |= {"state": "closed", "state_reason": "completed"}
    elif not told.issuperset(list(errors)[:MOST_IDS]):  # otherwise, an issue that was closed by hand stays so
        fields["state"] = "open"
    if news := changes(report, told, errors):
        request("POST", f"/issues/{issue['number']}/comments", {"body": f"{news}This is from {RUN_LINK}."})
    return (news or issue["state"] == "open") and request("PATCH", f"/issues/{issue['number']}", fields)


def main():
    repository = request("GET", "")
    if env["GITHUB_REF"] != f"refs/heads/{repository['default_branch']}":
        return "Only a run on the default branch changes the tracking issue."
    if not repository["has_issues"]:
        raise SystemExit("::error::This repository has issues turned off. Turn them on, or set ci.issue to off.")
    issue, last_run, told = find_issue()
    if last_run > RUN or is_overtaken(repository["default_branch"]):
        return "A later night has run, so the tracking issue stays as it is."
    written = update(issue, told)
    return f"Wrote {written['html_url']}" if written else "There is nothing to tell."


print(main())
