# %% define
import numba
import numpy as np


@numba.njit
def total(a: np.ndarray) -> float:
    return (a * 2 + 1).sum()


# %% call
print(total(np.arange(10)))

# %% again
print(total(np.arange(10.0)))

# %% look
print(len(total.signatures))

# %% cheap
print(total(np.arange(3)))
