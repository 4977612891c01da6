"""Reads a figure's unit of measure from the words beside it, and converts between units."""

from collections.abc import Iterator, Sequence

from deedlog_models.values.texts import Mention

# For each dimension: the singular names of each unit, and its size in the dimension's first unit.
_DIMENSIONS: tuple[dict[str, float], ...] = (
    {"s sec second": 1, "ms millisecond": 1e-3, "m min minute": 60, "h hr hour": 3600}
    | {"d day": 86400, "week": 604800},
    {"month": 1, "quarter": 3, "year yr": 12},
    {"g gram": 1, "mg": 1e-3, "mcg µg": 1e-6, "kg kilo kilogram": 1e3, "t ton tonne": 1e6}
    | {"lb pound": 453.59237, "oz ounce": 28.349523},
    {"m meter metre": 1, "mm": 1e-3, "cm": 0.01, "km kilometer kilometre": 1e3}
    | {"mi mile": 1609.344, "ft feet foot": 0.3048, "inch inche": 0.0254},
    {"l liter litre": 1, "ml": 1e-3, "gal gallon": 3.785411784},
    {"byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"byte": 1, "kb ki kib": 2**10, "mb mi mib": 2**20, "gb gi gib": 2**30, "tb ti tib": 2**40},
    {"core cpu vcpu": 1, "m millicore": 1e-3},
)
_SIZES = [
    {name: size for names, size in units.items() for name in names.split()} for units in _DIMENSIONS
]
_UNIT_WORDS = frozenset(name + ending for sizes in _SIZES for name in sizes for ending in ("", "s"))
_NO_SIZES = ((),) * len(_SIZES)
_RATES = frozenset({"%", "perce", "pct", "rate", "tax", "vat", "disco"})


def factors(old: Mention, new: Mention) -> Iterator[float]:
    """Yield each factor that may convert a figure from the unit of `old` to that of `new`."""
    old_sizes, new_sizes = sizes_of(old.units), sizes_of(new.units)
    if old.is_minor != new.is_minor:
        yield 0.01 if old.is_minor else 100
    elif new.stands_alone and new.written.isdigit() and not any(new_sizes):
        # Programs often take cents or milliseconds under a name that does not say so.
        yield from [100] * ("$" in old.context and "." in old.key and not old.is_minor)
        yield from [1000] * (1 in old_sizes[0])
    for before, after in zip(old_sizes, new_sizes, strict=True) if any(new_sizes) else ():
        yield from (old_size / size for old_size in before for size in after if old_size != size)


def sizes_of(words: Sequence[str]) -> Sequence[Sequence[float]]:
    """For each dimension, the sizes of its units among these words."""
    if _UNIT_WORDS.isdisjoint(words):
        return _NO_SIZES
    return [
        [
            sizes[name]
            for word in words
            if (name := word if word in sizes else word.removesuffix("s")) in sizes
        ]
        for sizes in _SIZES
    ]


def is_lost(old: Mention, new: Mention) -> bool:
    """Whether a sum in cents is repeated as whole units of a currency: 1250 cents as $1250."""
    has_sign = not new.context.isdisjoint("€£¥₹") or "$" in new.text.text[: new.spelt.start][-1:]
    is_whole = has_sign or new.written[-3:] in (".00", ",00")
    return new.kind == "number" and is_whole and old.is_minor and not new.is_minor


def as_rate(value: Mention) -> float | None:
    """The value as a fraction, if its context shows that it is a rate: 0.2 for "20%"."""
    if _RATES.isdisjoint(value.context) or (number := float(value.key)) > 100:
        return None
    return number if number < 1 and "%" not in value.context else number / 100


def as_hours(value: Mention) -> float | None:
    """The value in hours, if its context shows that it is a number of minutes."""
    return None if {"min", "minut"}.isdisjoint(value.context) else float(value.key) / 60
