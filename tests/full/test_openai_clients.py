"""OpenAI's SDKs on a real model, set up as docs/clients.md says. Each talks to a server on loopback alone."""

import asyncio
import json

import agents
import openai
import pytest
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from openai_checks import client_of, strict
from servers import Server

QUESTION = "What is the temperature in Oslo right now?"
RESULT = "17 degrees Celsius"
FUNCTION = {
    "name": "get_temperature",
    "description": "Get the current temperature in a city.",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "additionalProperties": False,
    },
    "strict": True,
}


@pytest.fixture(scope="module")
def real(benthic, hub_model, tmp_path_factory):
    model = tmp_path_factory.mktemp("model") / "1.7B.gguf"
    benthic("quantize", hub_model("HuggingFaceTB/SmolLM2-1.7B-Instruct"), model, "Q8_0")
    with Server([benthic.path, "serve", model, "--port", 0, "--temp", 0, "-n", 100]) as server:
        yield server


def test_the_sdk_goes_round_with_chat_completions(real):
    def turn():
        tools = [{"type": "function", "function": FUNCTION}]
        options = {"model": "any", "tools": tools, "stream_options": {"include_usage": True}}
        with client_of(real).chat.completions.stream(messages=messages, **options) as stream:
            for event in stream:
                if event.type == "chunk":
                    strict(ChatCompletionChunk, event.chunk.to_dict())
            return stream.get_final_completion()

    messages = [{"role": "user", "content": QUESTION}]
    first = turn()
    (made,) = first.choices[0].message.tool_calls
    assert (made.function.name, made.function.parsed_arguments) == ("get_temperature", {"city": "Oslo"})
    messages += [first.choices[0].message, {"role": "tool", "tool_call_id": made.id, "content": RESULT}]
    second = turn()
    assert "17" in second.choices[0].message.content
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens


def test_the_sdk_goes_round_with_responses(real):
    def turn(**fields):
        tools = [{"type": "function", **FUNCTION}]
        stream = client_of(real).responses.create(model="any", tools=tools, stream=True, **fields)
        return [strict(ResponseStreamEvent, event.to_dict()) for event in stream][-1].response

    first = turn(input=QUESTION)
    made = first.output[-1]
    assert (made.name, json.loads(made.arguments)) == ("get_temperature", {"city": "Oslo"})
    result = {"type": "function_call_output", "call_id": made.call_id, "output": RESULT}
    second = turn(input=[result], previous_response_id=first.id)
    assert "17" in second.output_text
    assert second.usage.input_tokens_details.cached_tokens >= first.usage.total_tokens


@pytest.mark.parametrize("model_class", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
def test_the_agents_sdk_goes_round(real, model_class):
    agents.set_tracing_disabled(True)
    cities = []

    @agents.function_tool
    def get_temperature(city: str) -> str:
        """Get the current temperature in a city."""
        cities.append(city)
        return RESULT

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{real.url}/v1", api_key="unused", max_retries=0) as client:
            agent = agents.Agent(name="forecaster", model=model_class("any", client), tools=[get_temperature])
            result = agents.Runner.run_streamed(agent, QUESTION, max_turns=3)
            async for event in result.stream_events():
                # Over Chat Completions, the SDK makes these events up itself.
                if event.type == "raw_response_event" and model_class is agents.OpenAIResponsesModel:
                    strict(ResponseStreamEvent, event.data.to_dict())
            return result.final_output

    answer = asyncio.run(run())
    assert "17" in answer and "<" not in answer
    assert cities == ["Oslo"]
