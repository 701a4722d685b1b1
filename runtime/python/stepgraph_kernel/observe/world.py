"""Fingerprints of what lies outside the session: files, inherited variables, installed packages, the interpreter."""

from __future__ import annotations

import os
import sys
import time
from hashlib import sha256
from os import stat
from stat import S_ISDIR, S_ISREG

from ..support import digest
from ..values.library import is_library_path
from . import tracing

#: Goes up when the kernel's traces or saved values change in meaning, so that older ones are not reused.
_KERNEL_FORMAT = 1
#: A larger file is known by its size and time.
_HASHED_BYTES = 256 * 1024 * 1024
#: A shell sets these anew for each command.
_NOISE = {"_", "SHLVL", "PWD", "OLDPWD"}


def _canonical(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _provides(metadata: str, package: str) -> bool:
    files = "\n" + _text(os.path.join(metadata, "RECORD"))
    return f"\n{package}/" in files or f"\n{package}." in files


def _changed_ns(folder: str) -> int:
    """Past the watcher, which wraps `os.stat`, and the tracer, since this is asked for each package of each step."""
    try:
        return stat(folder, dir_fd=tracing.unseen()).st_mtime_ns
    except OSError:
        return 0


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


class World:
    def __init__(self, inherited: dict[str, str]) -> None:
        self._inherited = inherited
        self._made_ns = time.time_ns()
        self._sites = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
        self._hashes: dict[str, tuple[object, str]] = {}
        self._stamp: object = None
        #: By canonical name: the version, and the folder of its metadata.
        self._installed: dict[str, tuple[str, str]] = {}
        self._packages: dict[str, str] = {}
        #: The fingerprints of the `runtime:` locations other than the version.
        self.runtime: dict[str, str] = {}
        #: For each package that the user has an adapter for, a digest of that.
        self.adapters: dict[str, str] = {}
        self._runtime = digest(_KERNEL_FORMAT, sys.implementation.name, sys.version_info[:], sys.platform)

    def fingerprint(self, location: str) -> str:
        kind, _, subject = location.partition(":")
        if kind == "outside":
            if subject.endswith(os.sep):
                return self._listing(subject)
            # What a link leads to is read under its own path.
            return digest(os.readlink(subject)) if os.path.islink(subject) else self._file(subject)
        if kind == "output":
            return "present" if os.path.lexists(subject) else "absent"
        if kind == "inherited" and subject == "*":
            return digest(sorted(item for item in self._inherited.items() if item[0] not in _NOISE))
        if kind == "inherited" and subject.endswith("*"):
            return digest(sorted(item for item in self._inherited.items() if item[0].startswith(subject[:-1])))
        if kind == "installed" and subject in self.adapters:
            return digest(self._package(subject), self.adapters[subject])
        if kind == "inherited":
            return digest(subject, self._inherited.get(subject))
        return self._package(subject) if kind == "installed" else self.runtime.get(subject, self._runtime)

    def add_site(self, folder: str) -> None:
        if is_library_path(folder) and folder not in self._sites and os.path.basename(folder).endswith("-packages"):
            self._sites.append(folder)

    def has_new_installs(self) -> bool:
        """Since the interpreter read its packages' `.pth` files, which was shortly before this object was made."""
        return any(_changed_ns(site) > self._made_ns - 1_000_000_000 for site in self._sites)

    def distributions(self) -> dict[str, tuple[str, str]]:
        stamp = [_changed_ns(site) for site in self._sites]
        # A second change within one tick of the clock would leave the times as they are.
        if stamp != self._stamp or any(time.time_ns() - changed < 50_000_000 for changed in stamp):
            self._stamp, self._installed, self._packages = stamp, {}, {}
            for site in reversed(self._sites):
                for entry in listing(site):
                    if entry.endswith((".dist-info", ".egg-info")):
                        name, _, version = entry.rpartition(".")[0].partition("-")
                        self._installed[_canonical(name)] = (version, os.path.join(site, entry))
        return self._installed

    def _package(self, package: str) -> str:
        """By the versions of its distribution and of all that this requires, or else by its files."""
        installed = self.distributions()
        if package not in self._packages:
            names = [_canonical(package)] if _canonical(package) in installed else self._providers(package)
            for name in names:
                names += [
                    one for one in self._requirements(installed[name][1]) if one in installed and one not in names
                ]
            self._packages[package] = digest(sorted((name, installed[name][0]) for name in names)) if names else ""
        return self._packages[package] or self._loose_files(package)

    def _providers(self, package: str) -> list[str]:
        if not self._paths(package):
            return []
        # A distribution is often named much like its package, so those are looked at first.
        alike = [item for item in self._installed.items() if package.lower()[-5:] in item[0]]
        for found in (alike, self._installed.items()):
            names = [name for name, (_, at) in found if _provides(at, package)]
            if names:
                return names
        return []

    def _paths(self, package: str) -> list[str]:
        paths = [os.path.join(site, name) for site in self._sites for name in (package, f"{package}.py")]
        return [path for path in paths if os.path.exists(path)]

    def _loose_files(self, package: str) -> str:
        files = []
        for path in self._paths(package):
            files += [os.path.join(at, name) for at, _, names in os.walk(path) for name in names] or [path]
        return digest([self._file(file) for file in sorted(files) if not file.endswith(".pyc")])

    @staticmethod
    def _requirements(metadata: str) -> list[str]:
        names = []
        for line in _text(os.path.join(metadata, "METADATA")).partition("\n\n")[0].splitlines():
            if line.startswith("Requires-Dist:") and "extra" not in line.partition(";")[2]:
                spaced = "".join(c if c.isalnum() or c in "-_." else " " for c in line.partition(":")[2])
                names.append(_canonical(spaced.split()[0]))
        return names

    @staticmethod
    def _listing(folder: str) -> str:
        return digest(listing(folder), os.path.isdir(folder))

    def _file(self, path: str) -> str:
        try:
            status = os.stat(path)
            if not S_ISREG(status.st_mode):
                return "folder" if S_ISDIR(status.st_mode) else "other"
            if status.st_size > _HASHED_BYTES:
                return digest(status.st_size, status.st_mtime_ns)
            signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
            if self._hashes.get(path, (None,))[0] != signature:
                settled = time.time_ns() - status.st_ctime_ns > 50_000_000
                content = sha256()
                with open(path, "rb") as file:
                    while chunk := file.read(1 << 20):
                        content.update(chunk)
                self._hashes[path] = (signature if settled else None, content.hexdigest()[:32])
            return self._hashes[path][1]
        except (OSError, ValueError):
            return "absent"
