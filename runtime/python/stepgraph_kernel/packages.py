"""What the kernel knows about packages. A package that is not listed here may keep any state and touch any file."""

from __future__ import annotations

import sys

#: Packages outside the standard library whose state, if they have any, is in `state/settings.py` or `SETTERS`.
STATELESS = {
    *("numpy", "pandas", "scipy", "sklearn", "matplotlib", "mpl_toolkits", "pylab", "seaborn", "statsmodels", "patsy"),
    *("joblib", "threadpoolctl", "pyarrow", "polars", "h5py", "xgboost", "lightgbm", "networkx", "sympy", "skimage"),
    *(
        "PIL",
        "cycler",
        "kiwisolver",
        "contourpy",
        "dateutil",
        "pytz",
        "tzdata",
        "six",
        "packaging",
        "typing_extensions",
    ),
    *("yaml", "toml", "tomli", "orjson", "ujson", "openpyxl", "xlrd", "bs4", "lxml", "jinja2", "markupsafe", "regex"),
    *("requests", "urllib3", "httpx", "certifi", "idna", "tqdm", "tabulate", "IPython", "pytest", "narwhals"),
    *("attr", "attrs", "pydantic", "pydantic_core", "more_itertools", "toolz", "sortedcontainers", "stepgraph_kernel"),
}

#: Functions that change a package's state where no adapter looks. Only a new kernel takes such a change back.
SETTERS = {
    "atexit": {"register", "unregister"},
    "calendar": {"setfirstweekday"},
    "codecs": {"register", "register_error", "unregister"},
    "collections.abc": {"register"},
    "copyreg": {"pickle", "add_extension"},
    "csv": {"register_dialect", "unregister_dialect", "field_size_limit"},
    "decimal": {"setcontext"},
    "email": {"add_alias", "add_charset", "add_codec"},
    "fileinput": {"input", "nextfile", "close"},
    "gc": {"disable", "enable", "set_threshold", "set_debug", "freeze"},
    "gettext": {"textdomain", "bindtextdomain"},
    "locale": {"setlocale", "resetlocale"},
    "logging": {"addLevelName", "setLoggerClass", "setLogRecordFactory", "captureWarnings"},
    "matplotlib": {"register", "register_cmap", "register_scale", "register_projection", "addfont"},
    "mimetypes": {"add_type", "init"},
    "multiprocessing": {"set_start_method"},
    "numbers": {"register"},
    "numpy": {"seterrcall", "setbufsize"},
    "os": {"umask", "nice", "putenv", "unsetenv", "dup2"},
    "pandas": {"register_dataframe_accessor", "register_series_accessor", "register_extension_dtype"},
    "polars": {"Config", "set_random_seed", "enable_string_cache"},
    "resource": {"setrlimit"},
    "seaborn": {"set_color_codes"},
    "signal": {"signal", "alarm", "setitimer"},
    "socket": {"setdefaulttimeout"},
    "sqlite3": {"register_adapter", "register_converter"},
    "sympy": {"init_printing", "pprint_use_unicode", "seed"},
    "sys": {"settrace", "setprofile", "addaudithook", "setswitchinterval", "reconfigure"},
    "threading": {"settrace", "setprofile", "stack_size"},
    "time": {"tzset"},
    "tqdm": {"pandas"},
    "tracemalloc": {"start", "stop"},
    "unittest": {"start", "stop", "stopall"},
    "urllib": {"install_opener"},
    "xml": {"register_namespace"},
    "yaml": {
        *(f"add_{many}{kind}" for many in ("", "multi_") for kind in ("constructor", "representer")),
        *("add_implicit_resolver", "add_path_resolver"),
    },
}

#: Any other function of a library is a setter too if its name starts so.
_SETTER_WORDS = ("set_", "reset_", "use_", "register", "unregister", "deregister", "enable", "disable", "install")
#: But for these, which change only their argument, or what is in `state/settings.py`.
_NOT_SETTERS = {
    "asyncio": {"set_event_loop"},
    "logging": {"disable"},
    "matplotlib": {"set_cmap", "set_loglevel", "set_active"},
    "networkx": {"set_node_attributes", "set_edge_attributes"},
    "numpy": {"set_printoptions", "set_state", "set_bit_generator", "set_fill_value"},
    "pandas": {"set_option", "reset_option", "set_eng_float_format"},
    "seaborn": {
        *(f"set_{what}" for what in ("theme", "style", "context", "palette", "hls_values")),
        *("reset_defaults", "reset_orig"),
    },
    "sklearn": {"set_config"},
    "sys": {"set_int_max_str_digits"},
}

#: What is set in these shows in code that never names them: `text.encode("mine")`, `f"{x:n}"`, `copy.copy`, `open`.
FELT_EVERYWHERE = {"codecs", "copyreg", "locale", "os", "sys", "time"}
#: Stands for all of those at once, and every step reads it.
PROCESS = "<process>"

#: These draw from a package's own generator, and so change its state once a setter has seeded that.
DRAWS = {
    "polars": {"sample", "shuffle"},
    "scipy": {"rvs"},
    "sympy": {"randprime", "randMatrix", "random_poly", "random", "randint"},
}

#: Packages that open files from native code, where no audit event tells of it.
OPENS_FILES_UNSEEN = {"pyarrow", "polars", "h5py", "xgboost", "lightgbm", "lxml", "skimage", "ctypes", "dbm", "shelve"}
#: The same, for functions of packages that otherwise do not.
UNSEEN_FILE_FUNCTIONS = {
    *(f"{verb}_{form}" for verb in ("read", "to") for form in ("parquet", "feather", "orc", "hdf")),
    *("HDFStore", "Parallel", "memmap", "open_memmap", "mmap", "mmread", "mmwrite", "mkfifo", "mknod"),
    *("ProcessPoolExecutor", "Pool", "Process"),
}

#: Libraries that run code or look up names in the main module, for these functions or (`None`) for all.
LOOK_INTO_MAIN: dict[str, set[str] | None] = {
    **dict.fromkeys(("doctest", "pdb", "code", "trace", "__main__")),
    "cProfile": {"run"},
    "profile": {"run"},
    "gc": {"get_objects", "get_referrers"},
    "inspect": {"currentframe", "stack", "getmodule", "get_annotations"},
    "sys": {"_getframe"},
    "typing": {"get_type_hints"},
    "unittest": {"main", "loadTestsFromName"},
}

#: What reads the clock or draws on entropy, by package. These only inform: the recorded result stands.
CLOCKS = {
    "time": {
        *(f"{clock}{unit}" for clock in ("time", "perf_counter", "monotonic", "process_time") for unit in ("", "_ns")),
        *("localtime", "gmtime", "ctime", "asctime", "strftime"),
    },
    "datetime": {"now", "today", "utcnow"},
    "pandas": {"now", "today", "utcnow"},
    "timeit": {"timeit", "repeat", "default_timer", "autorange"},
    "uuid": {"uuid1", "uuid6", "uuid7"},
}
ENTROPY = {
    "os": {"urandom", "getrandom", "getpid"},
    "posix": {"urandom", "getrandom", "getpid"},
    "random": {"SystemRandom"},
    "secrets": {"token_bytes", "token_hex", "token_urlsafe", "choice", "randbelow", "randbits", "SystemRandom"},
    "tempfile": {"mkdtemp", "mkstemp", "mktemp", "NamedTemporaryFile", "TemporaryDirectory"},
    "uuid": {"uuid4", "uuid7"},
}


def in_stdlib(package: str) -> bool:
    return package in sys.stdlib_module_names


def public_name(module: str) -> str:
    """The package by which code imports it: `csv` for `_csv`, which holds some of that one's functions."""
    package = module.partition(".")[0]
    if package in ("posix", "nt"):
        return "os"
    return package[1:] if package.startswith("_") and in_stdlib(package[1:]) else package


def is_setter(package: str, name: str) -> bool:
    return name.startswith(_SETTER_WORDS) and name not in _NOT_SETTERS.get(package, ())


def is_known(package: str) -> bool:
    return package in STATELESS or in_stdlib(package)


def calls_any(table: dict[str, set[str]], packages: set[str], mentions: set[str]) -> list[str]:
    """The packages of which code mentions a function in the table."""
    return [package for package in packages if not mentions.isdisjoint(table.get(package, ()))]
