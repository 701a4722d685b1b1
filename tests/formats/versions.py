"""Prints, as JSON, the version of this Python, of the named distributions and of all that those require."""

import json
import platform
import re
import sys
from importlib import metadata

versions = {"python": platform.python_version()}
names = sys.argv[1:]
for name in names:
    try:
        found = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        continue
    versions[found.name.lower()] = found.version
    required = [re.match(r"[\w.-]+", line)[0] for line in found.requires or [] if "extra" not in line]
    names += [one for one in required if one not in names]
print(json.dumps(versions))
