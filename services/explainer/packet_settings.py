from pathlib import Path

from pydantic import Field

from services.runtime.settings import Settings


class PacketSettings(Settings):
    gate_policy: Path | None = Field(
        None, description="A TOML file that sets the gate's checks. It is read at start-up."
    )
    wh_per_1k_tokens: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="Estimates energy from tokens, where agents report none.",
    )
    carbon_g_per_kwh: float | None = Field(
        None,
        ge=0,
        allow_inf_nan=False,
        description="Estimates carbon from energy, where agents report none.",
    )
