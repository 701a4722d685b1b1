import asyncio
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connect(server, path, mode):
    headers = {"Authorization": f"Bearer {server['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
        Client(streamable_http_client(server["url"] + path, http_client=http), mode=mode) as client,
    ):
        yield client


async def run(client, source):
    return (await client.call_tool("run_step", {"source": source})).content[0].text


def test_the_official_client_gets_a_session_of_its_own_in_every_mode(server):
    async def main():
        async with (
            connect(server, "/mcp", "auto") as auto,
            connect(server, "/mcp", "legacy") as legacy,
            connect(server, "/mcp?session=modern", "2026-07-28") as modern,
        ):
            clients = [auto, legacy, modern]
            for n, client in enumerate(clients):
                assert "edit_step" in [tool.name for tool in (await client.list_tools()).tools]
                await run(client, f"x = {n}")
            for n, client in enumerate(clients):
                assert f"x is {n}" in await run(client, "print('x is', x)")

    asyncio.run(main())
