"""OpenAI's chat JSON Lines: an example for each turn of the assistant that answers the user."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, Final

from tokentrie.constraints.schema.shapes import ANYTHING
from tokentrie.constraints.tools.definitions import load_tools
from tokentrie.errors import InputError
from tokentrie.examples.files.heuristics import are_mostly, recur
from tokentrie.examples.files.lookalikes import refuse
from tokentrie.examples.files.sheets import ANSWERS, Hints, Sheet
from tokentrie.examples.validity import Shapes
from tokentrie.messages import Message, checked_messages

_WRITTEN_CALL: Final = re.compile(
    r'<(?:tool|function)_?call>|\[TOOL_CALLS\]|\A\W*"name":.*"arguments":'
)
_MOST_MESSAGES: Final = 1000  # each example holds all those before it


def are_chats(sheet: Sheet, hints: Hints) -> bool:
    keys = {key for _, row in sheet.rows for key in row}
    return "messages" in keys and not (hints.text or hints.expected or keys & {"text", *ANSWERS})


def read_chats(lines: Sheet, shapes: Shapes | None) -> Sheet:
    sheet, tools = Sheet(lines.unit), dict[str, Any]()
    sheet.faults = lines.faults
    turns: list[tuple[int, dict[str, Any], list[Message]]] = []
    for number, row in lines.rows:
        with sheet.reading(number):
            for name, tool in load_tools(row.get("tools") or row.get("functions") or []).items():
                if tools.setdefault(name, tool.to_json())["parameters"] != tool.parameters.schema:
                    raise InputError(f"the tool {name!r:.80} has other parameters further up")
            for text, replies in _turns(_messages(row.get("messages")), number, sheet):
                example = {"text": text, "now": row.get("now"), "expected": ""}
                turns.append((number, example, replies))
    makes_calls = tools or any("tool_calls" in each for *_, replies in turns for each in replies)
    for number, row, replies in turns:
        if replies:
            calls = [call["function"] for each in replies for call in each.get("tool_calls", ())]
            reply = replies[-1]["content"]
            if makes_calls and shapes and not calls and _WRITTEN_CALL.search(reply):
                sheet.faults.append((number, "its call is written as text; put it in tool_calls"))
                continue
            row["expected"] = calls if makes_calls else reply.strip()
        sheet.rows.append((number, row))
    if tools:
        sheet.constraint = {"tools": [*tools.values()]}
    elif not makes_calls and shapes == [ANYTHING]:
        _refuse_prose([(row["text"], row["expected"]) for _, row in sheet.rows if row["expected"]])
    return sheet


def _messages(given: Any) -> list[Message]:
    if not isinstance(given, list) or not 0 < len(given) <= _MOST_MESSAGES:
        raise InputError(f"messages must be a list of 1 to {_MOST_MESSAGES} messages")
    for each in given:
        if isinstance(each, dict) and (call := each.pop("function_call", None)):  # the older form
            each["tool_calls"] = [call]
        if isinstance(each, dict) and each.get("role") == "function":
            each["role"] = "tool"
    messages = [each for each in checked_messages(given) if each["role"] != "system"]
    if odd := {each["role"] for each in messages} - {"user", "assistant", "tool"}:
        raise InputError(f"there is no role {min(odd)!r:.80}")
    if not any(each["role"] == "user" for each in messages):
        raise InputError("it has no message from the user")
    return messages


def _turns(
    messages: list[Message], number: int, sheet: Sheet
) -> Iterator[tuple[Any, list[Message]]]:
    """What was said up to each of the user's turns, and the assistant's messages right after."""
    runs = [[*run] for _, run in itertools.groupby(messages, lambda each: each["role"])]
    history: list[Message] = []
    for run, after in itertools.pairwise([*runs, []]):
        history += ({key: v for key, v in each.items() if key != "weight"} for each in run)
        replies = [each for each in after if each["role"] == "assistant"]
        if run[0]["role"] != "user":
            if any("tool_calls" in each for each in replies):
                sheet.tally(number, "left out {} as calls that follow a tool's result")
        elif any(each.get("weight") == 0 for each in replies):
            sheet.tally(number, "left out {} with a weight of 0")
        else:
            own = [each["content"] for each in history if each["role"] == "user"]
            yield own[0] if len(own) == 1 else [*history], replies


def _refuse_prose(pairs: list[tuple[Any, str]]) -> None:
    is_data = [reply.startswith(("{", "[")) or reply in str(text) for text, reply in pairs]
    if pairs and not are_mostly(is_data) and not recur([reply for _, reply in pairs]):
        refuse("chats with free replies; a task learns labels, JSON or calls")


def refuse_idle_tools(sheet: Sheet) -> None:
    """Refuses chats that offer tools and call none, since a task from them would never call."""
    answers = [row["expected"] for _, row in sheet.rows]
    if "tools" in (sheet.constraint or {}) and answers and not any(answers):
        raise InputError("there are tools but no calls; the assistant's calls belong in tool_calls")


def plain_calls(answer: Any) -> Any:
    """Calls in OpenAI's form, with their arguments in a string, as a task has them."""
    calls = answer if isinstance(answer, list) else [answer]
    forms = ({"name", "arguments"}, {"function"})
    if not calls or not all(
        isinstance(c, dict) and c.keys() - {"id", "type"} in forms for c in calls
    ):
        return answer
    if not all(isinstance(call.get("function", {}), dict) for call in calls):
        return answer
    (message,) = checked_messages([{"role": "assistant", "tool_calls": calls}])
    return [call["function"] for call in message["tool_calls"]]
