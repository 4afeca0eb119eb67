"""Prices, in cents."""


def with_tax(cents: int, percent: int) -> int:
    return cents * (100 + percent) // 100


def order_total(cents: int, count: int) -> int:
    total = cents * count
    if count > 10:
        return total * 9 // 10
    return total


def label(cents: int) -> str:
    return f"{cents // 100}.{cents % 100}"
