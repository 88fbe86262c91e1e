"""The alphabet of a gene."""

from enum import IntEnum


class Symbol(IntEnum):
    """Functions of two arguments, then functions of one, then terminals. c is the position's constant."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    SQUARE = 4
    SQRT = 5
    POW = 6  # the argument to the power c
    EXP = 7
    LOG = 8
    SIN = 9
    COS = 10
    CONSTANT = 11  # c
    INPUT = 12  # INPUT + 2j is input j, scaled, times c; the next symbol is input j, standardised, plus c


FUNCTIONS = {symbol.name.lower(): symbol for symbol in Symbol if symbol < Symbol.CONSTANT}


def arity(symbol: int) -> int:
    return 2 if symbol <= Symbol.DIV else 1 if symbol < Symbol.CONSTANT else 0
