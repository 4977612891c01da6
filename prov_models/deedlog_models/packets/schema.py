"""The JSON Schema of a packet's five views."""

from typing import Any

from pydantic import TypeAdapter

from deedlog.answers.gate import Facts
from deedlog.answers.packets import PacketView
from deedlog.verify.packets import FORMAT


def schema() -> dict[str, Any]:
    """Build the JSON Schema of the views. `#/$defs/Facts` describes a `packet` record's `facts`."""
    views, facts = TypeAdapter(PacketView).json_schema(), TypeAdapter(Facts).json_schema()
    views["$defs"] |= facts.pop("$defs") | {"Facts": facts}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": f"urn:deedlog:schema:packet:{FORMAT}",
        "title": "A view of a Deedlog explanation packet",
        **views,
    }
