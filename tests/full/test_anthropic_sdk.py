"""The `anthropic` SDK against a real model."""

from anthropic_checks import assemble, client_for, prompt_size

WEATHER = {
    "name": "get_weather",
    "description": "Gives the current temperature in a city.",
    "input_schema": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}


def test_a_streamed_tool_round_trip(serve, hub_model):
    client = client_for(serve(hub_model("HuggingFaceTB/SmolLM2-1.7B-Instruct"), "-c", 1024))
    messages = [{"role": "user", "content": "What is the temperature in Oslo right now?"}]
    body = {"model": "smollm", "max_tokens": 80, "tools": [WEATHER], "extra_body": {"temperature": 0}}

    with client.messages.stream(**body, messages=messages) as stream:
        first = stream.get_final_message()
    (call,) = [block for block in first.content if block.type == "tool_use"]
    assert (call.name, call.input, first.stop_reason) == ("get_weather", {"city": "Oslo"}, "tool_use")

    result = {"type": "tool_result", "tool_use_id": call.id, "content": '{"celsius": 17}'}
    later = [*messages, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    again, second = (
        assemble(
            [(event.type, event.to_dict()) for event in client.messages.create(**body, messages=sent, stream=True)]
        )
        for sent in (messages, later)
    )
    assert again["content"][-1]["input"] == call.input
    assert second["stop_reason"] == "end_turn"
    assert "17" in second["content"][0]["text"]
    assert second["usage"]["cache_read_input_tokens"] >= prompt_size(again["usage"])
