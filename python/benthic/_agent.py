"""The agent loop."""

import json
from collections.abc import Callable, Iterable
from typing import Unpack

from ._content import Content, parts_of
from ._events import Event, Result
from ._messages import Message, Messages, fields_of, message_from
from ._model import Model
from ._options import AgentOptions, pairs
from ._stream import Stream
from ._tools import Tool, ToolLike, as_tool


class Agent:
    """A conversation in which the model calls tools until it has an answer. It runs one task at a time.

    The calls of a round run at once, each on a thread of its own. An exception from one goes to the model as an error.
    """

    def __init__(
        self,
        model: Model,
        tools: Iterable[ToolLike] = (),
        *,
        system: str | None = None,
        messages: Messages = (),
        saved: str | None = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        """The conversation starts with `system` and then `messages`, or else goes on from an earlier `to_json()`."""
        opening = fields_of([] if system is None else [Message("system", system)]) + fields_of(messages)
        if saved is not None and opening:
            raise ValueError("a saved conversation has its own messages; give neither system nor messages with it")
        self._agent = model._loaded.agent(json.dumps(opening) if saved is None else saved, pairs(options))
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            self.add_tool(tool)

    def add_tool(self, tool: ToolLike) -> None:
        made = as_tool(tool)
        options = pairs({"strict": made.strict, "timeout_seconds": made.timeout_seconds})
        self._agent.add_tool(made.name, made.description, json.dumps(dict(made.parameters)), options)
        self._tools[made.name] = made

    def run(
        self, task: Content, listener: Callable[[Event], object] | None = None, **options: Unpack[AgentOptions]
    ) -> Result:
        """Adds the task as the user's message, and runs rounds. The options go over the agent's for this task."""
        return self.stream(task, **options).result(listener)

    def stream(self, task: Content, **options: Unpack[AgentOptions]) -> Stream:
        """As `run`. Tools start only while the stream is being iterated."""
        return Stream(self._agent.run(parts_of(task), pairs(options)), self._tools)

    @property
    def messages(self) -> list[Message]:
        """A copy of the conversation so far."""
        return [message_from(fields) for fields in json.loads(self.to_json())["messages"]]

    def to_json(self) -> str:
        """The conversation, in the form that `benthic agent` saves and resumes."""
        return self._agent.conversation()
