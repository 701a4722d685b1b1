"""Joins a channel to the kernel's server, which the supervisor's own process never imports."""

from __future__ import annotations

from .channel import Channel


def create_server(channel: Channel) -> object:
    from ..server import Server

    return Server(channel)
