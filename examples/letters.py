"""An agent with one tool, which prints every event.

python letters.py MODEL "How many letters are in the word benthic?"
"""

import sys

import benthic


def count_letters(word: str) -> int:
    """Counts the letters in a word."""
    return len(word)


def main(model_name: str, task: str) -> None:
    agent = benthic.Agent(benthic.Model(model_name), [count_letters], temperature=0, max_tokens=200)
    for event in agent.stream(task):
        match event:
            case benthic.ProgressEvent(total, reused, done):
                print(f"progress: {done} of {total}, {reused} reused")
            case benthic.ReasoningEvent(piece):
                print(f"reasoning: {piece}")
            case benthic.TextEvent(piece):
                print(f"text: {piece}")
            case benthic.MessageEvent(message):
                print(f"message: {message.content} ({len(message.tool_calls)} calls)")
            case benthic.ToolCallEvent(call):
                print(f"tool call: {call.name} {call.arguments}")
            case benthic.InvalidCallEvent(call, problem):
                print(f"invalid call: {call.name}: {problem}")
            case benthic.ToolResultEvent(name=name, text=text):
                print(f"tool result: {name} gave {text}")
            case benthic.DoneEvent(result):
                print(f"done: {result.finish} after {result.rounds} rounds")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: letters.py MODEL TASK")
    try:
        main(sys.argv[1], sys.argv[2])
    except benthic.Error as error:
        sys.exit(f"{error.kind}: {error}")
