"""The standard library's dates, numbers, paths and ids."""

from __future__ import annotations

from .codec import tagged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .codec import Decode, Decoder, Encoder

PACKAGES = ("datetime", "zoneinfo", "decimal", "fractions", "uuid", "pathlib")


def encode(value: Any, base: type, encoder: Encoder) -> Any:
    name = base.__name__
    if name == "datetime":
        return encoder.fields("datetime", value.date(), _clock(value))
    if name == "date":
        return encoder.fields("day", value.year, value.month, value.day)
    if name == "time":
        return encoder.fields("time", *_clock(value))
    if name == "timedelta":
        return encoder.fields("timedelta", value.days, value.seconds, value.microseconds)
    if name in ("ZoneInfo", "timezone"):
        return _zone(value, encoder)
    if name == "tzinfo" and (key := getattr(value, "zone", None)):
        # A zone of pytz, which pandas 2 gives to its timestamps.
        return tagged("ZoneInfo", str(key))
    if name == "tzinfo" and (offset := value.utcoffset(None)) is not None:
        return encoder.fields("timezone", offset)
    if name == "Fraction":
        return encoder.fields("Fraction", value.numerator, value.denominator)
    if name in ("Decimal", "UUID", "Path", "PurePosixPath", "PureWindowsPath"):
        return tagged(name, str(value))
    return None


def _clock(value: Any) -> list[Any]:
    return [value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold]


def _zone(zone: Any, encoder: Encoder) -> Any:
    if type(zone).__name__ == "timezone":
        return encoder.fields("timezone", *zone.__getinitargs__())
    return tagged("ZoneInfo", zone.key) if zone.key else None


def _time(parts: list[Any], decoder: Decoder) -> Any:
    return decoder.module("datetime").time(*parts[:5], fold=parts[5])


def _called(module: str, name: str) -> Decode:
    return lambda content, decoder: getattr(decoder.module(module), name)(
        *(content if type(content) is list else [content])
    )


DECODERS: dict[str, Decode] = {
    "datetime": lambda parts, decoder: decoder.module("datetime").datetime.combine(parts[0], _time(parts[1], decoder)),
    # A JavaScript `Date`.
    "date": lambda text, decoder: decoder.module("datetime").datetime.fromisoformat(text.replace("Z", "+00:00")),
    "day": _called("datetime", "date"),
    "time": _time,
    "timedelta": _called("datetime", "timedelta"),
    "timezone": _called("datetime", "timezone"),
    "ZoneInfo": _called("zoneinfo", "ZoneInfo"),
    "Decimal": _called("decimal", "Decimal"),
    "Fraction": _called("fractions", "Fraction"),
    "UUID": _called("uuid", "UUID"),
    **{name: _called("pathlib", name) for name in ("Path", "PurePosixPath", "PureWindowsPath")},
}
