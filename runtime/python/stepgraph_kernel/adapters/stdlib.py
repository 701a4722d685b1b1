"""The standard library. All of it is trusted; a module is here only if it has something that cannot be observed."""

from __future__ import annotations

import _signal
import sys

from ..packages import PROCESS, STANDARD_LIBRARY, BuiltinAdapter
from ..state.settings import Generator, Setting
from ..support import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..state.settings import Values

_DECIMAL_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_LOGGER_DEFAULTS: Values = {"level": 0, "propagate": True, "disabled": False, "handlers": [], "filters": []}


def _read_decimal(decimal: Any) -> Values:
    context = decimal.getcontext()
    signals = {
        (table, kind.__name__): on for table in ("traps", "flags") for kind, on in getattr(context, table).items()
    }
    return {**{field: getattr(context, field) for field in _DECIMAL_FIELDS}, **signals}


def _write_decimal(decimal: Any, values: Values) -> None:
    for key, value in values.items():
        if isinstance(key, str):
            setattr(decimal.getcontext(), key, value)
        else:
            getattr(decimal.getcontext(), key[0])[getattr(decimal, key[1])] = value


def _read_logging(logging: Any) -> Values:
    values: Values = {(None, "disable"): logging.root.manager.disable}
    for name, logger in [("", logging.root), *logging.root.manager.loggerDict.items()]:
        for field, default in _LOGGER_DEFAULTS.items():
            value = getattr(logger, field, default)
            if value != default or name == "":
                values[name, field] = value[:] if type(value) is list else value
    return values


def _write_logging(logging: Any, values: Values) -> None:
    for (name, field), given in values.items():
        value = _LOGGER_DEFAULTS[field] if given is ABSENT else given
        owner = logging.root.manager if name is None else logging.getLogger(name)
        setattr(owner, field, value[:] if type(value) is list else value)
    logging.root.manager._clear_cache()


def _interpreter_state(module: Any) -> object:
    streams = [(one.encoding, one.errors, one.line_buffering) for one in (sys.__stdout__, sys.__stderr__) if one]
    return sys.gettrace(), sys.getprofile(), sys.getswitchinterval(), streams


def _signal_state(module: Any) -> object:
    handlers = [_signal.getsignal(number) for number in range(1, _signal.NSIG) if number != _signal.SIGINT]
    return handlers, hasattr(module, "getitimer") and bool(module.getitimer(module.ITIMER_REAL)[0])


def _dialects(csv: Any) -> object:
    return [csv.get_dialect(name) for name in csv.list_dialects()], csv.field_size_limit()


def _limits(resource: Any) -> object:
    return [resource.getrlimit(number) for name, number in vars(resource).items() if name.startswith("RLIMIT_")]


def _module(name: str, felt_by: str | None = STANDARD_LIBRARY, **options: Any) -> BuiltinAdapter:
    more = {option: options.pop(option) for option in list(options) if hasattr(BuiltinAdapter, option)}
    return BuiltinAdapter(name, **options).knowing(felt_by=felt_by, **more)


_CLOCKS = [f"{clock}{unit}" for clock in ("time", "perf_counter", "monotonic", "process_time") for unit in ("", "_ns")]
_RANDOM = Generator(
    "random", lambda module: {"state": module.getstate()}, lambda m, values: m.setstate(values["state"])
)

adapters = [
    # What is set in these shows in code that never names them: `text.encode("mine")`, `f"{x:n}"`, `copy.copy`, `open`.
    _module("codecs", PROCESS, setters=[f"codecs.{name}" for name in ("register", "register_error", "unregister")]),
    _module("copyreg", PROCESS),
    _module("locale", PROCESS, native_state=lambda locale: locale.setlocale(locale.LC_ALL)),
    _module(
        "os",
        PROCESS,
        setters=[f"os.{name}" for name in ("umask", "nice", "putenv", "unsetenv", "dup2")],
        caches=["environ", "environb", "_varsub", "_varsubb", "_varprog", "_varprogb"],
        entropy=["urandom", "getrandom", "getpid"],
    ),
    _module(
        "sys",
        PROCESS,
        native_state=_interpreter_state,
        setters=["sys.addaudithook"],
        caches=["path", "argv", "modules", "last_type", "last_value", "last_traceback", "last_exc", "monitoring"],
        reads_all_variables=["_getframe"],
    ),
    _module("time", PROCESS, clocks=[*_CLOCKS, "localtime", "gmtime", "ctime", "asctime", "strftime"]),
    _module("abc", PROCESS, setters=["abc.ABCMeta.register"]),
    # Libraries use these for their own ends, so a change counts only for the steps that name the module.
    _module("atexit", None, native_state=lambda atexit: atexit._ncallbacks()),
    _module(
        "gc",
        None,
        native_state=lambda gc: (gc.isenabled(), gc.get_threshold(), gc.get_debug()),
        reads_all_variables=["get_objects", "get_referrers"],
    ),
    _module("resource", None, native_state=_limits),
    _module("signal", None, native_state=_signal_state),
    _module("tracemalloc", None, native_state=lambda tracemalloc: tracemalloc.is_tracing()),
    _module("asyncio", None, caches=["_event_loop_policy", "_task_name_counter", "_current_tasks", "_eager_tasks"]),
    _module("concurrent", None, caches=["concurrent"]),
    _module(
        "multiprocessing",
        None,
        caches=[f"multiprocessing.{name}" for name in ("util", "process", "pool", "heap", "connection", "reduction")]
        + [f"multiprocessing.{name}" for name in ("resource_tracker", "resource_sharer", "synchronize", "forkserver")]
        + ["_actual_context", "_address_to_local"],
        setters=["multiprocessing.set_start_method"],
    ),
    _module("threading", None, caches=["threading"], setters=["threading.set*", "threading.stack_size"]),
    _module("unittest", None, reads_all_variables=["main", "loadTestsFromName"]),
    # Settings.
    _module(
        "random",
        settings={"random": _RANDOM},
        caches=["_inst"],
        entropy=["SystemRandom"],
        probes={"Random": lambda generator: type(generator).__name__ == "SystemRandom" or generator.getstate()},
    ),
    _module(
        "decimal",
        settings={"decimal": Setting("decimal", _read_decimal, _write_decimal, also=("fractions", "statistics"))},
        native_state=lambda decimal: object.__hash__(decimal.getcontext()),
        probes={"Context": lambda context: [getattr(context, field) for field in _DECIMAL_FIELDS]},
    ),
    _module(
        "logging",
        settings={"logging": Setting("logging", _read_logging, _write_logging)},
        caches=["root", "manager", "_handlers", "_handlerList", "_handlerDict", "lastResort", "_defaultLastResort"],
    ),
    _module("warnings", includes=["_py_warnings"], caches=["filters", "onceregistry", "_filters_version"]),
    # Native state.
    _module("csv", native_state=_dialects),
    _module("socket", native_state=lambda socket: socket.getdefaulttimeout()),
    _module("itertools", probes={"count": repr}),
    _module("contextvars", probes={"ContextVar": lambda variable: variable.get(None)}),
    # Caches, and tables that are filled on first use.
    *(
        _module(name, caches=[name])
        for name in (
            *("builtins", "ctypes", "encodings", "importlib", "linecache", "platform", "re", "selectors", "shutil"),
            *("subprocess", "sysconfig", "_strptime", "weakref", "zipimport", "zoneinfo", "pydoc", "_frozen_importlib"),
            *("_frozen_importlib_external", "pkgutil", "traceback", "_colorize", "_sitebuiltins", "dis", "base64"),
        )
    ),
    _module("dbm", caches=["_modules", "_defaultmod"]),
    _module("mimetypes", caches=["mimetypes"], setters=["mimetypes.add_type", "mimetypes.init"]),
    _module(
        "urllib",
        caches=["_opener", "_hextobyte", "_typeprog", "_hostprog", "_portprog"],
        setters=["urllib.request.install_opener"],
    ),
    _module("zipfile", caches=["_crctable"]),
    _module("gettext", caches=["_translations"]),
    _module(
        "inspect",
        caches=["inspect"],
        reads_all_variables=["currentframe", "stack", "getmodule", "get_annotations"],
    ),
    _module("typing", caches=["typing"], reads_all_variables=["get_type_hints"]),
    _module(
        "tempfile",
        caches=["tempdir", "_name_sequence", "_O_TMPFILE_WORKS"],
        entropy=["mkdtemp", "mkstemp", "mktemp", "NamedTemporaryFile", "TemporaryDirectory"],
    ),
    _module("uuid", caches=["uuid"], clocks=["uuid1", "uuid6", "uuid7"], entropy=["uuid4", "uuid7"]),
    # Others.
    _module("datetime", clocks=["now", "today", "utcnow"]),
    _module("timeit", clocks=["timeit", "repeat", "default_timer", "autorange"]),
    _module(
        "secrets",
        entropy=["token_bytes", "token_hex", "token_urlsafe", "choice", "randbelow", "randbits", "SystemRandom"],
    ),
    *(_module(name, reads_all_variables=["*"]) for name in ("doctest", "pdb", "code", "trace")),
    *(_module(name, reads_all_variables=["run"]) for name in ("cProfile", "profile")),
]
