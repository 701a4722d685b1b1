"""What a piece of code does to globals, and what is known of the builtins that it calls."""

from __future__ import annotations

# What a value may be, in rising order of doubt. DATA is builtin containers and plain functions, which only an explicit
# mutation changes. OPAQUE may be an iterator or any other object. RESTLESS may change when merely looked at.
IMMUTABLE, DATA, OPAQUE, RESTLESS = range(4)


class Uses:
    """The globals that some code uses."""

    __slots__ = ("assigns", "dynamic", "mutates", "mutates_local", "reads", "touches", "touches_local", "writes")

    def __init__(self) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.mutates: set[str] = set()
        # The roots of `x.a = ` and `x[i] = `.
        self.assigns: set[str] = set()
        # Iterated or called: a change to an iterator or a callable object, but not to a list or a plain function.
        self.touches: set[str] = set()
        # A local may be an alias of any global that the code reads.
        self.mutates_local = False
        self.touches_local = False
        self.dynamic = False

    def settle(self) -> None:
        if self.mutates_local:
            self.mutates |= self.reads
        elif self.touches_local:
            self.touches |= self.reads


class Flow(Uses):
    """One simple statement, definition, or head of a compound statement, at the top level of a step.

    What it writes or mutates may afterwards hold parts of `sources`, of `modules`, and the functions in `code`.
    """

    __slots__ = ("bound", "code", "kind", "modules", "plain", "sources")

    def __init__(self, bound: int) -> None:
        super().__init__()
        self.bound = bound
        self.sources: set[str] = set()
        self.modules: tuple[str, ...] = ()
        self.kind = IMMUTABLE
        self.code: Uses | None = None
        # It only binds `code` to a name: nothing can run that code before the name is loaded.
        self.plain = False


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These neither change nor keep their arguments, and return an immutable value.
INSPECTING = _names(
    "ascii bin bool callable chr complex float format hasattr hash hex id int isinstance issubclass len oct ord "
    "print range repr str"
)
# These run through their arguments at once.
CONSUMING = _names("all any bytearray bytes dict frozenset list max min set sorted sum tuple")
# These return something that may hold their arguments, and may run through them later.
WRAPPING = _names("enumerate iter open reversed zip")
# These leave their arguments alone, and return something made from them.
DERIVING = _names("abs classmethod divmod object pow property round slice staticmethod type")
KNOWN = INSPECTING | CONSUMING | WRAPPING | DERIVING
# No builtin container or string is changed by a method of one of these names.
READING_METHODS = _names(
    "copy count decode encode endswith find format get index items join keys lower lstrip replace rsplit rstrip split "
    "splitlines startswith strip title upper values"
)
# On a builtin container, these change nothing but the container, and return nothing that it did not hold.
CHANGING_METHODS = _names("add append clear discard extend insert pop popitem remove reverse setdefault sort update")
DYNAMIC_NAMES = _names("eval exec globals")
DYNAMIC_AT_TOP_LEVEL = _names("dir locals vars")
DYNAMIC_ATTRIBUTES = _names("__globals__ f_globals f_locals")
