"""Small sets of tools over made-up data. They change nothing."""

import datetime
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
DATE: Schema = {"type": "string", "format": "date"}

OPERATIONS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv}
METRES = {"km": 1000, "miles": 1609.344, "metres": 1, "feet": 0.3048}
WEATHER = {"oslo": "-3 C, snow", "lima": "24 C, cloudy", "cairo": "31 C, sunny"}
ORDERS = {"A-1042": "shipped, product P7", "B-2210": "cancelled, product P3", "C-3377": "delivered, product P9"}
PRODUCTS = {"P3": "desk lamp, 38 euros", "P7": "kettle, 27 euros", "P9": "rain jacket, 85 euros"}
BOXES = {"4": "a map", "17": "a candle", "9": "a rope", "26": "a coin", "12": "a key"}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Schema]
    function: Callable[..., object]

    @property
    def schema(self) -> Schema:
        return {"type": "object", "properties": self.parameters, "required": list(self.parameters)}


def _look_up(table: dict[str, str], key: str) -> str:
    if key not in table:
        raise ValueError(f"'{key}' is unknown")
    return table[key]


def _days_between(start: str, end: str) -> int:
    return (datetime.date.fromisoformat(end) - datetime.date.fromisoformat(start)).days


TOOLBOXES = {
    "facts": [
        Tool("get_weather", "The weather in a city", {"city": TEXT}, lambda city: _look_up(WEATHER, city.lower())),
        Tool(
            "calculate",
            "Arithmetic on two numbers",
            {"operation": {"enum": list(OPERATIONS)}, "a": NUMBER, "b": NUMBER},
            lambda operation, a, b: f"{OPERATIONS[operation](a, b):.10g}",
        ),
        Tool(
            "convert_length",
            "Convert a length to another unit",
            {"value": NUMBER, "from_unit": {"enum": list(METRES)}, "to_unit": {"enum": list(METRES)}},
            lambda value, from_unit, to_unit: f"{value * METRES[from_unit] / METRES[to_unit]:.1f} {to_unit}",
        ),
        Tool("days_between", "Count the days between two dates", {"start": DATE, "end": DATE}, _days_between),
    ],
    "shop": [
        Tool(
            "get_order",
            "The state and the product of an order",
            {"order_id": {"type": "string", "pattern": "^[A-Z]-[0-9]{4}$"}},
            lambda order_id: _look_up(ORDERS, order_id),
        ),
        Tool(
            "get_product",
            "The name and the price of a product",
            {"product_id": {"type": "string", "pattern": "^P[0-9]$"}},
            lambda product_id: _look_up(PRODUCTS, product_id),
        ),
        Tool("count_open_orders", "How many orders are open", {}, lambda: 63),
        Tool(
            "send_email",
            "Send an email",
            {"to": {"type": "string", "format": "email"}, "text": {"type": "string", "maxLength": 200}},
            lambda to, text: "Sent.",
        ),
    ],
    "home": [
        Tool(
            "set_light",
            "Set the brightness of a room's light, in percent",
            {
                "room": {"enum": ["kitchen", "hall", "bedroom"]},
                "brightness": {"type": "integer", "minimum": 0, "maximum": 100},
            },
            lambda room, brightness: "Done.",
        ),
        Tool("set_alarm", "Arm or disarm the alarm", {"armed": {"type": "boolean"}}, lambda armed: "Done."),
        Tool(
            "add_to_list",
            "Add items to the shopping list",
            {"items": {"type": "array", "items": TEXT, "minItems": 1}},
            lambda items: "Added.",
        ),
        Tool(
            "create_event",
            "Put an event in the calendar",
            {
                "title": TEXT,
                "when": {
                    "type": "object",
                    "properties": {"date": DATE, "hour": {"type": "integer", "minimum": 0, "maximum": 23}},
                    "required": ["date", "hour"],
                },
            },
            lambda title, when: "Created.",
        ),
    ],
    "boxes": [
        Tool("open_box", "Open a box", {"number": {"type": "integer"}}, lambda number: _look_up(BOXES, str(number)))
    ],
    # These only lengthen a prompt.
    "code": [
        Tool(name, description, dict.fromkeys(parameters, TEXT), lambda **_: "Done.")
        for name, description, *parameters in [
            ("run_tests", "Run the tests whose names match a pattern, and report those that fail", "folder", "pattern"),
            ("edit_file", "Replace a piece of text, which must occur exactly once in the file", "path", "old", "new"),
            ("find_symbol", "Find where a function or a class is defined, and where it is used", "name", "language"),
            ("show_changes", "Show how a file differs between two commits, as a unified diff", "path", "base", "head"),
            ("commit", "Record the staged changes with a short subject and a longer reason", "subject", "body"),
            ("open_ticket", "Report a fault, with the steps that bring it about", "title", "steps", "expected"),
            ("query_table", "Read the rows of a table that meet a condition", "table", "columns", "condition"),
            ("read_log", "Read the lines that a service logged between two times", "service", "since", "until"),
        ]
    ],
}
