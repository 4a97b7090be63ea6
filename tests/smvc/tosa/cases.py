"""Small ready-made graphs that cover every supported operator, by name."""

import numpy as np

from tosa import element_cases, tensor_cases

with np.errstate(all="ignore"):
    CASES = dict([*tensor_cases.all_cases(), *element_cases.all_cases()])
