"""Reliability, read from the side tables."""

from deedlog.answers.evaluation import Reliability
from prov_models.evaluation.reliability import Trial, summarise
from prov_models.questions import AboutReliability
from services.evaluator.store import RunTables


def report(store: RunTables, asked: AboutReliability) -> Reliability:
    """One page of rows, by name."""
    name, tables = "name", "marks JOIN runs USING (episode) WHERE kind = :level AND"
    if asked.level in ("task", "all"):
        name, tables = "task" if asked.level == "task" else "'all'", "runs WHERE"
    tables += " task = :task AND" if asked.task else ""
    values = asked.model_dump() | {"after": asked.after or ""}
    names = store.rows(
        f"SELECT DISTINCT {name} FROM {tables} {name} > :after ORDER BY 1 LIMIT :limit + 1", values
    )
    select = f"SELECT task, outcome, pei, certified FROM {tables} {name} = :name"
    rows = []
    for (each,) in names[: asked.limit]:
        trials = [Trial(*row) for row in store.rows(select, values | {"name": each})]
        rows.append(summarise(each, trials, asked.k))
    more = rows[-1]["name"] if len(names) > asked.limit else None
    return {"level": asked.level, "rows": rows, "next": more}
