"""`sortview status`."""

from collections import Counter

import typer

from sortview_processor.cli import options, terminal


def status(table: options.Table, as_json: options.Json = False) -> None:
    """Show whether each projection is ready, fed and up to date.

    Exits 1 on a problem. What it has no permission to see is shown as unknown.

    \b
    Example:
      sortview status --table Projections
    """
    from sortview.dynamo.table import Table
    from sortview_processor.status.survey import checks

    found = list(checks(Table(table)))
    if as_json:
        for each in found:
            fixed = {"check": each.check, "verdict": each.verdict, "state": each.state, "detail": each.detail}
            terminal.say_json(fixed | dict(each.facts))
    else:
        rows = [
            [
                "PROBLEM" if each.verdict == "problem" else each.verdict,
                f"{each.check} {each.facts.get('projection', '')}".strip(),
                "-" if each.verdict == "unknown" else each.state,
                each.detail,
            ]
            for each in found
        ]
        terminal.table(["verdict", "check", "state", "detail"], rows)
    verdicts = Counter(each.verdict for each in found)
    problems = terminal.counted(verdicts["problem"], "problem") if verdicts["problem"] else "No problems"
    unseen = f", but {terminal.counted(verdicts['unknown'], 'check')} could not be made"
    terminal.note(f"{problems} found{unseen if verdicts['unknown'] else ''}.")
    if verdicts["problem"]:
        raise typer.Exit(1)
