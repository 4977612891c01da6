"""Backing up, restoring, moving and rebuilding. These work on the data folder, not the gateway."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from deedlog.errors import Misconfigured
from deedlog_services.cli.options import OPERATE, AsJson, Dir, Store
from deedlog_services.runtime.output import print_json, say, warn

app = typer.Typer()


@app.command(rich_help_panel=OPERATE)
def backup(
    destination: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    dir: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Copy the ledger, running or stopped, with its private keys."""
    from deedlog_ledger.custody.backup import copy_ledger
    from deedlog_services.runtime.settings import Settings

    copy = copy_ledger(Settings.load(dir=dir).folder, destination, secrets=True)
    origin, size = copy.checkpoint.origin, copy.checkpoint.size
    if as_json:
        made = {"backup": str(destination), "origin": origin, "size": size, "key": str(copy.key)}
        return print_json(made)
    say(f"{destination} holds {size:,} records of {origin}.")
    return say("It has the private keys, and erasures do not reach it: keep it accordingly.")


@app.command(rich_help_panel=OPERATE)
def restore(
    backup: Annotated[
        Path | None,
        typer.Argument(help="A backup. Without one, --new-origin is for the folder's own ledger."),
    ] = None,
    dir: Dir = None,
    key: Annotated[
        str | None, typer.Option(metavar="VKEY", help="Audit with this key, not the backup's own.")
    ] = None,
    published: Annotated[
        Path | None, typer.Option(help="The lost ledger's `published` folder, if it has moved.")
    ] = None,
    new_origin: Annotated[
        bool | None,
        typer.Option(
            "--new-origin/--same-origin",
            help="Take a new origin; or keep it, though nothing shows the backup to be the newest.",
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Delete the ledger that is there.")
    ] = False,
    store: Store = None,
    as_json: AsJson = False,
) -> None:
    """Audit a backup, erase again what was erased since, and make it the folder's ledger."""
    from deedlog.command import trust
    from deedlog_ledger.custody import backup as copies
    from deedlog_ledger.folder import Folder
    from deedlog_services.runtime.settings import Settings

    folder = Settings.load(dir=dir, store=store).folder
    pinned = None if key is None else trust(key, None).logs[0]
    if backup:
        done = copies.restore(
            Folder(backup),
            folder,
            key=pinned,
            published=published,
            new_origin=new_origin,
            replace=replace,
        )
    elif new_origin and not published:
        done = copies.take_new_origin(folder, pinned)
    else:
        raise Misconfigured("name a backup, or pass only --new-origin for the folder's own ledger")
    before, now = done.audited.checkpoint, done.now.checkpoint
    if as_json:
        return print_json(
            {
                "audited": before.size,
                "size": now.size,
                "origin": now.origin,
                "previous_origin": before.origin if before.origin != now.origin else None,
                "key": str(done.now.key),
                "erased_again": done.erased_again,
                "retention": done.now.retention,
                "knew_published": done.knew_published,
                "lost_acts": [act.model_dump() for act in done.lost],
            }
        )
    whose = "your key" if pinned else "its own key, which shows damage but not forgery"
    say(f"{before.size:,} records of {before.origin} pass their audit, with {whose}.")
    if before.origin != now.origin:
        say(f"Records whose content was erased again: {done.erased_again:,}.")
        say(f"The ledger goes on as {now.origin}. Give auditors and witnesses its key:")
        say(f"  {done.now.key}")
    if not done.knew_published:
        warn(
            "deedlog: no list of later erasures, holds or revocations was found; repeat any by hand"
        )
    if done.audited.retention and not done.now.retention:
        warn("deedlog: retention is now off; set it again once every legal hold is back in place")
    for act in done.lost:
        facts = ", ".join(
            f"{name} {value}" for name, value in act.facts.items() if name != "totals"
        )
        warn(f"deedlog: lost with the later records, so repeat it if need be: {act.type} ({facts})")
    return say(f"Start it with `deedlog up --dir {folder.root}`, and never beside another copy.")


@app.command(rich_help_panel=OPERATE)
def move(
    to: Annotated[
        str, typer.Argument(help="A postgresql:// URL; or sqlite, for the data folder itself.")
    ],
    dir: Dir = None,
    key: Annotated[
        str | None, typer.Option(metavar="VKEY", help="Audit with this key, not the ledger's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Move the ledger, running or stopped, to PostgreSQL or back. Its origin and key stay."""
    from deedlog.command import trust
    from deedlog_ledger.custody import moving
    from deedlog_ledger.folder import Folder
    from deedlog_services.runtime.settings import Settings

    folder = Settings.load(dir=dir).folder
    if folder.database.exists() or folder.server_file.exists():
        folder = Folder(folder.root)  # the setting may already name where it is to go
    pinned = None if key is None else trust(key, None).logs[0]
    done = moving.move(folder, None if to.lower() == "sqlite" else to or "?", pinned)
    now = done.audit.checkpoint
    if as_json:
        places = {"from": done.source, "to": done.target, "pending": done.left}
        print_json(places | {"origin": now.origin, "size": now.size})
    else:
        say(f"{now.size:,} records of {now.origin} are in {done.target}, and pass their audit.")
        say(f"{folder.root} remembers that. If you set `store` anywhere, change it to match.")
    for copy in done.left:
        warn(f"deedlog: {copy}; each erasure tries again")
    if done.left:
        raise typer.Exit(1)
    if not as_json:
        say(f"The old copy in {done.source} is deleted.")


@app.command(rich_help_panel=OPERATE)
def rebuild(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="graph, evaluator, explainer, bridge or summaries; by default all."),
    ] = None,
    dir: Dir = None,
    as_json: AsJson = False,
) -> None:
    """Delete stopped followers' projections. Each is made anew from the log when it starts."""
    from deedlog_services.runtime.settings import FOLLOWERS, Settings

    folder = Settings.load(dir=dir).folder
    chosen = list(dict.fromkeys(names or FOLLOWERS))
    for name in chosen:
        if name not in FOLLOWERS:
            raise Misconfigured(
                f"there is no projection {name!r}; there are {', '.join(FOLLOWERS)}"
            )
    if not (folder.database.exists() or folder.server or (folder.root / "projections").is_dir()):
        raise Misconfigured(f"{folder.root} is not a data folder; name one with --dir")
    with ExitStack() as locks:
        for name in chosen:
            try:
                locks.enter_context(folder.lock(name))
            except Misconfigured:
                raise Misconfigured(
                    f"the {name} is running; stop it, run this again, and then start it"
                ) from None
        for name in chosen:
            # The position goes first: without it, a follower discards whatever else is left.
            (folder.projection(name) / "position").unlink(missing_ok=True)
            shutil.rmtree(folder.projection(name))
    if as_json:
        return print_json({"projections": chosen})
    return say(
        f"Deleted: {', '.join(chosen)}. Each is made anew when it starts; "
        "`deedlog status --wait` waits for that."
    )
