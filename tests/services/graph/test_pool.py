import asyncio

from deedlog_services.graph import pool
from deedlog_services.graph.projection import GraphProjection
from deedlog_services.graph.settings import GraphSettings
from tests.prov_models.attribution.runs import log_of

ARGUMENTS = {"query": "ASK {}", "default_graphs": [], "named_graphs": [], "accepted": ["text/csv"]}


async def test_an_idle_pool_lets_go_of_its_snapshot_and_still_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_REST_AFTER", 0)
    projection, workers = (
        GraphProjection(tmp_path, log_of()),
        pool.QueryWorkerPool(tmp_path / "s", GraphSettings()),
    )
    for _ in range(2):
        result, _ = await workers.run(projection, "sparql", ARGUMENTS, None)
        with result:
            assert b"true" in result.read()
        assert list((tmp_path / "s").iterdir())
        await asyncio.sleep(0.01)
        assert not list((tmp_path / "s").iterdir())
    await workers.close()
