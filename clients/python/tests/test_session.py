import asyncio
import inspect
import threading

import pytest

from stepgraph import AsyncSession, Session, StepgraphError, StepStatus, aio, step_tools

FOR_EVER = "print('started', flush=True)\nwhile True: pass"


def code_of(work):
    with pytest.raises(StepgraphError) as raised:
        work()
    return raised.value.code


def test_an_edit_runs_only_what_is_stale(session):
    session.set("prices", [10, 30])
    session.set_steps(
        [("rate", "rate = 2"), {"id": "total", "source": "total = sum(prices) * rate", "may_raise": False}]
    )
    session.add_step("first", "print('hello')", before="rate")
    assert session.run().executed == ["first", "rate", "total"]
    session.edit_step("rate", "rate = 3")
    assert session.plan().will_run == ["rate"]
    assert session.get_step("total").status is StepStatus.STALE
    report = session.run()
    assert (report.executed, report.reasons["total"].name, session.get("total")) == (["rate", "total"], "rate", 120)
    assert session.peek("total + 1").repr == "121"
    assert session.describe("prices").length == 2
    assert session.inputs() == {"prices": [10, 30]}
    assert ("rate", "total") in [(edge.from_, edge.to) for edge in session.edges()]
    assert [version.source for version in session.history("rate")] == ["rate = 2", "rate = 3"]
    assert [step.id for step in session.slice("total")] == ["rate", "total"]
    assert session.steps()[0].outputs[0].text == "hello\n"
    assert "rate = 3" in session.graph_page()

    with session.fork() as fork:
        fork.edit_step("rate", "rate = None")
        assert fork.run().failed == ["total"]
        assert fork.get_step("total").error.type == "TypeError"
        assert "rate" in [suspect.step for suspect in fork.diagnose().suspects]
    assert session.diagnose() is None
    assert session.undo()
    session.run()
    assert session.get("total") == 80


def test_errors_keep_their_codes(server, session):
    assert code_of(lambda: session.get_step("none")) == "UNKNOWN_STEP"
    assert code_of(lambda: session.add_step("a", 1)) == "BAD_ARGUMENT"
    assert code_of(lambda: session.run(force="a")) == "BAD_ARGUMENT"
    assert code_of(lambda: session.set("x", object())) == "UNCONVERTIBLE"
    assert code_of(lambda: Session.open(**{**server, "token": "wrong"})) == "UNAUTHORIZED"
    assert code_of(lambda: Session.open(**server, sandbox="off")) == "BAD_ARGUMENT"
    assert code_of(lambda: Session.open(url="localhost", token="any")) == "BAD_ARGUMENT"
    session.close()
    assert code_of(session.plan) == "SESSION_CLOSED"


def test_a_session_at_a_url_stays_until_it_is_deleted(server, session):
    session.add_step("a", "x = 1")
    session.close()
    again = Session.open(**server, id=session.id)
    assert again.run().executed == ["a"]
    again.delete()
    with Session.open(**server, id=session.id) as anew:
        assert anew.steps() == []


def test_files(session, tmp_path):
    (tmp_path / "local").write_bytes(bytes(range(256)) * 1000)
    session.upload("in/data.bin", tmp_path / "local")
    session.upload("note.txt", "é")
    session.add_step("a", "open('out.bin', 'wb').write(open('in/data.bin', 'rb').read()[::-1])")
    session.run()
    session.download_to("out.bin", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == (tmp_path / "local").read_bytes()[::-1]
    assert session.download("note.txt") == "é".encode()
    session.delete_file("note.txt")
    assert session.files() == {"out.bin": 256_000, "in/data.bin": 256_000}
    assert code_of(lambda: session.download_to("note.txt", tmp_path / "back")) == "UNKNOWN_FILE"
    assert (tmp_path / "back").stat().st_size == 256_000


def test_functions_are_called_with_pythons_types_and_may_fail(server):
    functions = {"swap": lambda pair, *, by: (pair[::-1], by), "fail": lambda: 1 / 0, "nested": lambda: session.plan()}
    with Session.open(**server, functions=functions) as session:
        session.set_steps([("a", "x = swap((1, 2.0), by={3})"), ("b", "fail()"), ("c", "nested()")])
        assert session.run().failed == ["b", "c"]
        assert repr(session.get("x")) == "((2.0, 1), {3})"
        assert "ZeroDivisionError" in session.get_step("b").error.message
        assert "waiting for it" in session.get_step("c").error.message


def test_events_reach_listeners_and_watchers_and_a_run_can_be_cancelled(session):
    session.add_step("loop", FOR_EVER)
    heard, events = [], session.events()
    session.on(lambda event: heard.append(event.type))

    def cancel_at_first_output():
        next(event for event in events if event.type == "output")
        events.close()
        session.cancel()

    watcher = threading.Thread(target=cancel_at_first_output)
    watcher.start()
    assert session.run().cancelled
    watcher.join()
    assert (heard[0], heard[-1]) == ("step-start", "step-end")


def test_ctrl_c_rolls_the_step_back_and_the_session_goes_on(session):
    def interrupt(event):
        if event.type == "output":
            raise KeyboardInterrupt

    session.add_step("loop", "open('part', 'w').close()\n" + FOR_EVER)
    stop = session.on(interrupt)
    with pytest.raises(KeyboardInterrupt):
        session.run()
    stop()
    assert session.files() == {}
    assert session.get_step("loop").error.type == "Cancelled"


def test_the_step_tools_are_plain_functions(session):
    tools = {tool.__name__: tool for tool in step_tools(session)}
    assert next(iter(inspect.signature(tools["run_step"]).parameters)) == "source"
    tools["run_step"]("n = 6", id="n")
    assert "42" in tools["run_step"](source="print(n * 7)")
    assert "70" in tools["edit_step"](id="n", source="n = 10")
    assert "source" in tools["run_step"](source=5)


def test_async_sessions_await_functions_and_cancel_with_their_task(server):
    async def triple(n):
        await asyncio.sleep(0)
        return n * 3

    async def main():
        async with AsyncSession.open(**server, functions={"triple": triple}) as session:
            await session.add_step("a", "x = triple(2)")
            assert (await session.run()).executed == ["a"]
            tools = {tool.__name__: tool for tool in await aio.step_tools(session)}
            assert "6" in await tools["peek"]("x")

            started = asyncio.Event()
            session.on(lambda event: event.type == "output" and started.set())
            await session.add_step("loop", FOR_EVER)
            running = asyncio.create_task(session.run())
            await started.wait()
            running.cancel()
            assert await session.get("x") == 6
            assert (await session.get_step("loop")).error.type == "Cancelled"

    asyncio.run(main())


def test_the_async_classes_have_every_method():
    from stepgraph import ExecutionStateGraph

    for blocking, awaited in ((Session, AsyncSession), (ExecutionStateGraph, aio.ExecutionStateGraph)):
        assert {name for name in dir(blocking) if name[0] != "_"} <= set(dir(awaited))
