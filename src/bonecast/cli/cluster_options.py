"""The options that say where work is done, which `track` and `train` share."""

from typing import Annotated

import typer

Cores = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Cores to use on this machine, instead of all."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Use the Dask cluster whose scheduler is there: tcp://HOST:PORT."
    ),
]
