"""Which formats of SPARQL results a caller accepts, best first (RFC 9110, 12.5.1)."""

import re

from deedlog_models.rdf.formats import GRAPH_FORMATS, TABLE_FORMATS

_FORMATS = TABLE_FORMATS | GRAPH_FORMATS
# The general types that clients ask for, and what they then expect.
_ALIASES = {
    "application/json": ("json", "jsonld"),
    "application/xml": ("xml", "rdfxml"),
    "text/xml": ("xml", "rdfxml"),
    "application/x-turtle": ("turtle",),
    "text/n3": ("turtle",),
    "text/plain": ("ntriples",),
}
_WEIGHT = re.compile(r";\s*q\s*=\s*([01]?\.?\d+|[01])")


def accepted(accept: str | None, format: str | None = None) -> list[str]:
    """The media types that the `Accept` header allows, the most preferred first.

    If `format` names a known format, that one comes first. Any other value is ignored, since
    clients send values of their own.
    """
    weights: dict[str, tuple[float, int]] = {}
    for position, part in enumerate((accept or "*/*").lower().split(",")):
        weight = _WEIGHT.search(part)
        weights[part.partition(";")[0].strip()] = float(weight[1]) if weight else 1.0, -position

    def rank(name: str) -> tuple[float, int, int]:
        exact = _FORMATS[name]
        aliases = [alias for alias, names in _ALIASES.items() if name in names]
        ranges = (exact, *aliases, f"{exact.partition('/')[0]}/*", "*/*")
        match = next((media_range for media_range in ranges if media_range in weights), None)
        if name == format or match is None:
            return 2.0 * (name == format), 0, 0
        return weights[match][0], -match.count("*"), weights[match][1]

    return [_FORMATS[name] for name in sorted(_FORMATS, key=rank, reverse=True) if rank(name)[0]]
