"""A value that an agent copied wrongly, as each way of finding one reports it."""

from typing import NamedTuple

from deedlog.answers.attribution import Quote
from deedlog_models.concerns.run.moves import RunMove


class Miscopy(NamedTuple):
    """`how` completes a sentence whose subject is the agent that `began` it."""

    began: RunMove
    right: str  # the key of the value that should have been used
    how: str
    quotes: tuple[Quote, ...]
