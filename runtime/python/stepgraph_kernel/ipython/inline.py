"""Importing this starts matplotlib's inline backend, which pyplot would do in the first step that draws."""

import matplotlib.pyplot

from .shell import INLINE_BACKEND

if dict.get(matplotlib.rcParams, "backend") == INLINE_BACKEND:
    matplotlib.pyplot.switch_backend(INLINE_BACKEND)
