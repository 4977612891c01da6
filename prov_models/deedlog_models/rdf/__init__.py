"""Episodes as W3C PROV: the vocabulary, the mapping, exports and named queries."""
