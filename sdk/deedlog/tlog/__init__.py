"""The transparency log, as RFC 9162 and C2SP define it: tree, notes, tiles and witnesses."""
