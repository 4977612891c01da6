"""Units of measure, as far as the words beside a figure name them."""

from collections.abc import Iterator

from deedlog_models.values.texts import Mention

# Each dimension's units, by their names in the singular, in the first of them.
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
_MINOR = frozenset({"cent", "minor", "pence", "ct"})
_RATES = frozenset({"%", "perce", "pct", "rate", "tax", "vat", "disco"})


def factors(old: Mention, new: Mention) -> Iterator[float]:
    """What a figure in the unit of `old` is multiplied by, to be in the unit of `new`."""
    if is_minor(old) != is_minor(new):
        yield 0.01 if is_minor(old) else 100
    elif new.stands_alone and new.written.isdigit() and not any(_sizes(new, it) for it in _SIZES):
        # Programs often take cents or milliseconds under a name that does not say so.
        yield from [100] * ("$" in old.context and "." in old.key and not is_minor(old))
        yield from [1000] * (1 in _sizes(old, _SIZES[0]))
    for sizes in _SIZES:
        if after := _sizes(new, sizes):
            yield from (a / b for a in _sizes(old, sizes) for b in after if a != b)


def _sizes(value: Mention, sizes: dict[str, float]) -> list[float]:
    names = (each if each in sizes else each.removesuffix("s") for each in value.units)
    return [sizes[name] for name in names if name in sizes]


def is_minor(value: Mention) -> bool:
    """Whether it is a sum of money in hundredths."""
    return not _MINOR.isdisjoint(value.context | {it.removesuffix("s") for it in value.units})


def is_lost(old: Mention, new: Mention) -> bool:
    """Whether a sum in hundredths is given again as whole units of a currency."""
    has_sign = not new.context.isdisjoint("€£¥₹") or "$" in new.text.text[: new.spelt.start][-1:]
    is_whole = has_sign or new.written[-3:] in (".00", ",00")
    return new.kind == "number" and is_whole and is_minor(old) and not is_minor(new)


def as_rate(value: Mention) -> float | None:
    """As a fraction, if it is a percentage."""
    number = float(value.key)
    if _RATES.isdisjoint(value.context) or number > 100:
        return None
    return number if number < 1 and "%" not in value.context else number / 100


def as_hours(value: Mention) -> float | None:
    """If it is a number of minutes."""
    return None if {"min", "minut"}.isdisjoint(value.context) else float(value.key) / 60
