"""Keeps the log as W3C PROV in Oxigraph, and answers SPARQL, lineage and exports."""
