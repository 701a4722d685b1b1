"""gmpy2, whose numbers SymPy uses where it is installed. Its context holds the precision and the rounding mode."""

from ..packages import Adapter

adapter = Adapter("gmpy2", native_state=lambda gmpy2: repr(gmpy2.get_context()), immutable=["mpz", "mpq", "mpfr"])
