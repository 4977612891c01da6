"""Running the services."""

import gc
from functools import partial
from importlib import import_module
from typing import Annotated

import typer

from deedlog.errors import Misconfigured
from deedlog_services.cli.options import RUN, Config, Dir, Store, use_config
from deedlog_services.runtime.output import say, warn

app = typer.Typer()
Http = Annotated[
    str | None,
    typer.Option(metavar="HOST:PORT", help="Where the gateway listens; by default 127.0.0.1:4318."),
]
Grpc = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="For OTLP over gRPC, or off. With the default --http, port 4317."
    ),
]
Nats = Annotated[str | None, typer.Option(metavar="URL", help="A NATS server with JetStream.")]
Ledger = Annotated[str | None, typer.Option(help="The ledger's name; by default main.")]


@app.command(rich_help_panel=RUN)
def up(
    dir: Dir = None,
    http: Http = None,
    grpc: Grpc = None,
    nats_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="The private NATS server's port; by default 4222."),
    ] = None,
    nats: Nats = None,
    only: Annotated[
        str | None, typer.Option(metavar="A,B", help="Run just these services.")
    ] = None,
    ledger: Ledger = None,
    store: Store = None,
    config: Config = None,
) -> None:
    """Run every service, beside a private NATS server, until interrupted."""
    from deedlog_services.gateway.settings import GatewaySettings
    from deedlog_services.launcher.deployment import Deployment

    if nats and nats_port:
        raise Misconfigured("give --nats or --nats-port, not both")
    use_config(config)
    settings = GatewaySettings.load(
        dir=dir, http=http, grpc=grpc, nats=nats, ledger=ledger, store=store
    )
    names = None if only is None else [name.strip() for name in only.split(",")]
    with Deployment(settings, nats_port=nats_port, only=names) as deployment:
        say(deployment.banner())
        deployment.wait()


@app.command(rich_help_panel=RUN)
def serve(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="SERVICE...",
            help="ledger, gateway, graph, evaluator, explainer, bridge or summaries",
        ),
    ],
    dir: Dir = None,
    http: Http = None,
    grpc: Grpc = None,
    nats: Nats = None,
    ledger: Ledger = None,
    store: Store = None,
    config: Config = None,
    follow: Annotated[
        str | None,
        typer.Option(metavar="URL", help="For a follower: read the log at this gateway."),
    ] = None,
) -> None:
    """Run one service, or several followers in one process, where they share each analysis."""
    gc.disable()  # imports make many objects and no garbage
    from deedlog_services.launcher.deployment import check_may_share, check_names
    from deedlog_services.runtime.process import run

    check_names(names)
    check_may_share(names)
    use_config(config)
    flags = {"dir": dir, "http": http, "grpc": grpc, "nats": nats, "ledger": ledger}
    services = {}
    for name in names:
        module = import_module(f"deedlog_services.{name}.service")
        settings = module.Settings.load(**flags, follow=follow, store=store)
        services[name] = partial(module.serve, settings)
    gc.freeze()
    gc.enable()
    run(services, settings)


@app.command(rich_help_panel=RUN)
def probe(
    name: Annotated[str, typer.Argument(help="The service.")],
    dir: Dir = None,
    nats: Nats = None,
    ledger: Ledger = None,
) -> None:
    """Exit 0 if a service answers on the bus, and the ledger is consuming: a health check."""
    import asyncio

    from deedlog_services.launcher.deployment import check_names, probe
    from deedlog_services.runtime.settings import Settings

    check_names([name])
    if not asyncio.run(probe(Settings.load(dir=dir, nats=nats, ledger=ledger), name)):
        warn(f"deedlog: the {name} is not ready")
        raise typer.Exit(1)
