"""LiteRT's fixed-point arithmetic, one Python integer at a time."""

import math


def nearest(x):
    """Halves away from zero."""
    whole = math.floor(abs(x))
    return int(math.copysign(whole + (abs(x) - whole >= 0.5), x))


def limit(x, bits):
    return max(-(2 ** (bits - 1)), min(x, 2 ** (bits - 1) - 1))


def towards_zero(a, b):
    return a // b if a >= 0 else -(-a // b)


def doubling_product(a, b, bits=32):
    nudge = 2 ** (bits - 2) if a * b >= 0 else 1 - 2 ** (bits - 2)
    return limit(towards_zero(a * b + nudge, 2 ** (bits - 1)), bits)


def halve(x, times):
    quotient, remainder = divmod(x, 2**times)
    return quotient + (2 * remainder > 2**times or (2 * remainder == 2**times and x > 0))


def multiplier_of(real):
    fraction, exponent = math.frexp(real)
    multiplier = nearest(fraction * 2**31)
    if multiplier == 2**31:
        return 2**30, exponent + 1
    return (multiplier, exponent) if exponent >= -31 else (0, 0)


def apply_multiplier(x, multiplier, exponent):
    return halve(doubling_product(x * 2 ** max(exponent, 0), multiplier), max(-exponent, 0))


def times(x, real):
    return apply_multiplier(int(x), *multiplier_of(float(real)))


def exponential(x):
    if x == 0:
        return 2**31 - 1
    quarters, rest = divmod(x, 2**24)
    t = (rest - 2**24) * 32 + 2**28
    t2 = doubling_product(t, t)
    tail = doubling_product(halve(doubling_product(t2, t2), 2) + doubling_product(t2, t), 715827883)
    result = 1895147668 + doubling_product(1895147668, t + halve(tail + t2, 1))
    for bit, factor in enumerate((1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242)):
        if (-quarters - 1) >> bit & 1:
            result = doubling_product(result, factor)
    return result


def reciprocal(half_denominator):
    x = 1515870810 + doubling_product(half_denominator, -1010580540)
    for _ in range(3):
        x += limit(4 * doubling_product(x, 2**29 - doubling_product(half_denominator, x)), 32)
    return limit(2 * x, 32)


def softmax(row, scale):
    multiplier, exponent = multiplier_of(min(scale * 2**26, 2**31 - 1))
    differences = [value - max(row) for value in row]
    radius = math.floor(31 * 2**26 / 2**exponent)
    terms = [exponential(apply_multiplier(it, multiplier, exponent)) if it >= -radius else 0 for it in differences]
    total = sum(halve(term, 12) for term in terms)
    share = reciprocal(total << (31 - total.bit_length()))
    return [halve(doubling_product(share, term), total.bit_length() + 3) for term in terms]


def hard_swish(x, to_ramp, to_result):
    (ramp_factor, ramp_exponent), (factor, exponent) = multiplier_of(to_ramp), multiplier_of(to_result)
    ramp_factor, factor = (limit((it + 2**15) >> 16, 16) for it in (ramp_factor, factor))
    ramp = doubling_product(limit(128 * x * 2 ** max(ramp_exponent - 1, 0), 16), ramp_factor, 16)
    ramp = limit(2 * ramp, 16) if ramp_exponent > 0 else halve(ramp, -ramp_exponent)
    return halve(towards_zero((ramp + 2**15) // 2 * doubling_product(128 * x, factor, 16), 2**15), -exponent)
