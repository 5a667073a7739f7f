"""A server that is stopped in the middle of work that lasts longer than it waits."""

from servers import read_response, wait_until


def test_a_reply_whose_context_is_being_computed_again_is_told_of_the_shutdown(scripted):
    flags = ("-c", 512, "-b", 8, "--context-shift", "--drain-timeout", 0, "--ping-interval", 600)
    server = scripted([], *flags, seconds_per_token=0.035)
    reply = server.send("POST", "/completion", {"prompt": list(range(1000, 1508)), "ignore_eos": True})
    # The fifth token no longer fits, so half of the context is computed again, with no event for the client.
    wait_until(lambda: any(running["generated"] >= 4 for running in server.call("/status")["running"]))
    server.process.terminate()
    assert (read_response(reply).status, server.wait()) == (503, 0)
    reply.close()
