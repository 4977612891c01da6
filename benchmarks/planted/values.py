"""Values: how they are drawn, respelled, computed with and spoiled."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random

_FIRST = ("maria", "tomas", "aiko", "priya", "jonas", "leila", "owen", "chidi")
_LAST = ("keller", "okafor", "lindqvist", "moreau", "tanaka", "reyes", "novak")
_HOSTS = ("larkfield.example", "mail.example.org", "brightwater.example", "example.com")


@dataclass(frozen=True)
class Value:
    kind: str  # amount, count, percent, id, code, date, email, path or url
    plain: str  # the canonical spelling
    text: str  # as last written


Facts = dict[str, Value]


def value(kind: str, plain: object) -> Value:
    return Value(kind, str(plain), str(plain))


def draw(rng: Random, kind: str, today: date, stem: str = "") -> Value:
    """A fresh value. `stem` is an id's prefix, a folder, or a number's range such as `2-40`."""
    if kind in ("amount", "count"):
        low, high = map(int, stem.split("-"))
        cents = f".{rng.choice((0, 0, 50, 99, rng.randrange(100))):02}" if kind == "amount" else ""
        return value(kind, f"{rng.randint(low, high)}{cents}")
    number = rng.randrange(10_000, 10 ** rng.randint(5, 7))
    name = f"{rng.choice(_FIRST)}.{rng.choice(_LAST)}{rng.choice(('', number % 97))}"
    made = {
        "percent": rng.choice(("5", "7.5", "8.25", "12", "15", "19", "21")),
        "id": f"{stem}{number}",
        "code": "".join(rng.sample("BCDFHKMQRTXZ", 3) + rng.sample("23456789", 3)),
        "date": today + timedelta(rng.randint(2, 70)),
        "email": f"{name}@{rng.choice(_HOSTS)}",
        "path": f"/srv/{stem}/{today.year}/doc_{number}.pdf",
        "url": f"https://portal.example.com/{stem}/{number}",
    }
    return value(kind, made[kind])


def respell(rng: Random, it: Value, currency: str) -> Value:
    """The same value as a model may write it in prose; often just as it was read."""
    forms = [it.text]
    if it.kind == "amount":
        number = Decimal(it.plain)
        grouped, sign = f"{number:,.2f}", "$" if currency == "USD" else "€"
        forms = [f"{sign}{grouped}", sign + grouped.removesuffix(".00"), str(float(number))]
        forms.append(f"{number:.2f} {currency}")
        if currency == "EUR":
            forms.append(grouped.translate(str.maketrans(",.", ".,")) + " €")
    elif it.kind == "date":
        day = date.fromisoformat(it.plain)
        forms += [it.plain, f"{day.day} {day:%B %Y}", f"{day:%b} {day.day}, {day.year}"]
    elif it.kind in ("id", "code", "email") and rng.random() < 0.15:
        forms = [it.plain.capitalize() if it.kind == "email" else it.plain.lower()]
    return Value(it.kind, it.plain, rng.choice(forms))


def as_json(it: Value) -> str | int | float:
    if it.kind == "count":
        return int(it.plain)
    return float(it.plain) if it.kind in ("amount", "percent") else it.plain


def in_json(facts: Facts) -> Facts:
    """The values as a tool spells them."""
    return {name: Value(it.kind, it.plain, str(as_json(it))) for name, it in facts.items()}


# Each formula's operands, and its working as a model shows it.
FORMULAS = {
    "product": (("price", "count"), "{count} x {price}"),
    "sum": (("price", "count", "fee"), "{price} * {count} + {fee}"),
    "difference": (("price", "fee"), "{price} less the fee of {fee}"),
    "tax": (("price", "count", "rate"), "{count} at {price} each, plus {rate}% tax"),
    "discount": (("price", "rate"), "{rate}% off {price}"),
    "hours": (("price", "count"), "{count} minutes at {price} an hour"),
    "rounded": (("price", "rate"), "{price} plus {rate}%, rounded to a whole amount"),
}


def compute(formula: str, facts: Facts) -> Value:
    price, count, fee, rate = (
        Decimal(facts[name].plain if name in facts else 0)
        for name in ("price", "count", "fee", "rate")
    )
    exact = {
        "product": price * count,
        "sum": price * count + fee,
        "difference": price - fee,
        "tax": price * count * (1 + rate / 100),
        "discount": price * (1 - rate / 100),
        "hours": price * count / 60,
        "rounded": price * (1 + rate / 100),
    }[formula]
    unit = Decimal("1" if formula == "rounded" else "0.01")
    return value("amount", f"{exact.quantize(unit, ROUND_HALF_UP):.2f}")


def spoil(rng: Random, it: Value) -> tuple[str, Value]:
    """The name of a slip, and the different but well-formed value that it makes."""
    old, is_number = it.plain, it.kind in ("amount", "count", "percent")
    places = [i for i, c in enumerate(old) if c.isdigit()] or list(range(1, old.index("@")))
    while True:
        slip = rng.choice(("swap", "change", "drop", *["shift"] * 2 * (it.kind == "amount")))
        i = rng.choice(places)
        if slip == "shift":
            new = str(Decimal(old) * Decimal(rng.choice(("10", "10", "100", "0.1"))))
        elif slip == "swap" and i + 1 in places:
            new = old[:i] + old[i + 1] + old[i] + old[i + 2 :]
        elif slip == "drop" and len(places) > 1:
            new = old[:i] + old[i + 1 :]
        else:
            other = rng.choice("0123456789" if old[i].isdigit() else "aeilnr")
            slip, new = "change", old[:i] + other + old[i + 1 :]
        if is_number:
            new = f"{Decimal(new):.2f}" if it.kind == "amount" else f"{Decimal(new).normalize():f}"
        if it.kind == "date":
            try:
                if len(new) != 10 or abs(date.fromisoformat(new).year - int(old[:4])) > 2:
                    continue
            except ValueError:
                continue
        if new != old and not (is_number and Decimal(new) == 0):
            return slip, value(it.kind, new)
