"""Runs open language models on this machine, with chat, tools and an agent loop.

>>> model = benthic.Model("HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0")
>>> print(model.chat("Why is the sea salty?").text)
"""

from . import _native
from ._agent import Agent
from ._content import Content, Image
from ._errors import Error
from ._events import (
    DoneEvent,
    Event,
    InvalidCallEvent,
    MessageEvent,
    ProgressEvent,
    ReasoningEvent,
    Result,
    TextEvent,
    ToolCallEvent,
    ToolResultEvent,
)
from ._messages import Message, ToolCall
from ._model import Facts, Model
from ._options import AgentOptions, ChatOptions, GenerateOptions, LoadOptions, TemplateOptions
from ._prompts import Embeddings
from ._stream import Stream
from ._tools import Tool, tool

__version__ = _native.version()

__all__ = [
    "Agent",
    "AgentOptions",
    "ChatOptions",
    "Content",
    "DoneEvent",
    "Embeddings",
    "Error",
    "Event",
    "Facts",
    "GenerateOptions",
    "Image",
    "InvalidCallEvent",
    "LoadOptions",
    "Message",
    "MessageEvent",
    "Model",
    "ProgressEvent",
    "ReasoningEvent",
    "Result",
    "Stream",
    "TemplateOptions",
    "TextEvent",
    "Tool",
    "ToolCall",
    "ToolCallEvent",
    "ToolResultEvent",
    "tool",
]
