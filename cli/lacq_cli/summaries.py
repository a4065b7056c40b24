"""How a run of questions ends on the terminal."""

from collections.abc import Sequence

from lacq.api.summary import ClassSummary, Neighbours
from lacq.core.estimates import LabelEstimate
from lacq_cli.context import counted
from lacq_cli.output import print_table, say

_NEIGHBOURS_SHOWN = 3
_NONE_LABELLED = (
    "A label needs a probability of 0.5. `lacq export --min-probability 0` lists every candidate, likeliest first;"
    " more examples, more answers or features raise the probabilities."
)


def show(classes: Sequence[ClassSummary]) -> None:
    for summary in classes:
        say("")
        if summary.questions:
            rows = [(asked.rule or asked.text, asked.kind, asked.answer, asked.coverage) for asked in summary.questions]
            print_table(["Asked about", "Kind", "Answer", "Coverage"], rows)
            say("")
        if summary.resembled:
            say(f"Nearest known classes before: {_names(summary.resembled)}")
            say(f"Nearest known classes after:  {_names(summary.resembles)}")
        say(_outcome(summary))
        say(_estimate(summary.estimate))
        if quality := summary.quality:
            precision, recall, ranking = map(_share, (quality.precision, quality.recall, quality.average_precision))
            say(f"Against the withheld names: precision {precision}, recall {recall}, average precision {ranking}.")
    if any(not summary.labelled for summary in classes):
        say(_NONE_LABELLED)


def estimate_cells(estimate: LabelEstimate | None) -> tuple[str | None, str | None]:
    """The intervals of precision and of missed members."""
    if estimate is None:
        return None, None
    precision, missed = estimate.precision, estimate.missed
    shares = f"{precision.low:.0%} to {precision.high:.0%}" if precision else None
    return shares, f"{missed.low:,.0f} to {missed.high:,.0f}"


def _estimate(estimate: LabelEstimate) -> str:
    precision, missed = estimate_cells(estimate)
    advice = " Further answers would add little." if estimate.is_sure else ""
    return f"Estimated, as 80% intervals: {f'precision {precision}, and ' if precision else ''}{missed} missed.{advice}"


def _outcome(summary: ClassSummary) -> str:
    is_simulated = any(asked.source == "synthetic" for asked in summary.questions)
    answers = counted(len(summary.questions), "new simulated answer" if is_simulated else "new answer")
    return f"{summary.name}: {summary.labelled:,} labelled, from {counted(summary.examples, 'example')} and {answers}."


def _names(neighbours: Neighbours) -> str:
    return ", ".join(name for name, _ in neighbours[:_NEIGHBOURS_SHOWN])


def _share(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"
