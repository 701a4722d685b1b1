"""requests. The pool of a session holds sockets, which are seen for what they are."""

from ..packages import Adapter

adapter = Adapter("requests", includes=["urllib3"])
