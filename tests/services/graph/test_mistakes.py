import io

import pyoxigraph as ox
import pytest

from deedlog.errors import InvalidInput
from deedlog_services.graph import sparql


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT * {\n ?s a dl:Step\n ?s dl:id ?x\n}", "line 2, column 14, a '.' is missing after"),
        ("SELECT * {\r\n ?s a dl:Step\r\n dl:id ?x\r\n}", "line 2, column 14, a ';' is missing"),
        ("SELECT * {\n ?s foo:bar ?x }", "line 2, column 5, the prefix 'foo:' is unknown"),
        ('PREFIX f: <x:> ASK { ?s f:a "é:€" ; g:b 1 }', "column 37, the prefix 'g:' is unknown"),
        ("SELECT * { ?s ?p ?x .\n", "a '}' is missing after '.'"),
        ('SELECT * { ?s ?p "open }', "column 18, this quotation mark is never closed"),
        ("SELEC * { ?s ?p ?o }", "column 1, 'SELEC' may be meant as SELECT"),
        ("SELECT ?s, ?p { ?s ?p ?o }", "column 10, ',' does not belong here"),
        ("SELECT * { ?s ?p ?o FILTER (?s > 1 }", "a ')' is missing after '1'"),
        ("SELECT * { s ?p ?o }", "column 12, 's' needs a ? or a prefix"),
        ("SELECT * { ?s ?p }", "a variable or value is missing after '?p'"),
        ("SELECT ?s (COUNT(*) AS ?n) { ?s ?p ?o }", "neither in GROUP BY nor in an aggregate"),
        ("SELECT * { ?s ?p ?o } LIMIT many", "it goes wrong here"),
    ],
)
def test_a_mistake_is_placed_and_named(query, words):
    with pytest.raises(InvalidInput) as refused:
        sparql.run(
            ox.Store(), io.BytesIO(), query=query, default_graphs=[], named_graphs=[], accepted=[]
        )
    assert words in str(refused.value)
