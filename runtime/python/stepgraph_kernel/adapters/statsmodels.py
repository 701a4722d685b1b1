"""statsmodels, with the two packages that read its formulas."""

from ..packages import BuiltinAdapter

adapter = BuiltinAdapter("statsmodels", includes=["patsy", "formulaic"]).knowing(
    evaluators=["formula", "from_formula", "ols", "glm", "logit", "wls", "mixedlm", "dmatrix", "dmatrices"]
)
