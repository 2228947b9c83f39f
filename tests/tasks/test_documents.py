"""Tasks that learn from whole documents."""

import functools

import pytest

from benchmarks.document_sets import documents, schema
from benchmarks.scoring import closed_object
from tokentrie import NoAnswerError, Task
from tokentrie.examples.forms import form_of
from tokentrie.progress import progress_bar
from tokentrie.tasks.documents.arithmetic import Figure, standings
from tokentrie.tasks.encoder.utterance import Utterance
from tokentrie.tasks.heads.datasets import Sample
from tokentrie.tasks.plans.conversions import OF_WORDS
from tokentrie.tasks.plans.locating import explain
from tokentrie.tasks.plans.plan import ABSENT, Fixed, Quoted, Struct
from tokentrie.tasks.writing import Attempt, FieldWriter

ORDER = """Hi Wanda,

Thanks for shopping at Tern Cycles! Your order #77120 was placed on 3 March 2025.

2 x Brass Bell  $12.50
1 x Steel Pump  $30.00
12 x Rubber Patch  $1.25

Subtotal: $70.00
Shipping: $4.90
Total: $74.90

Shipping to: 18 Tanner Street,
Marlow 40211

It should arrive by 9 March 2025.
The Tern Cycles team"""
ANSWER = {
    "number": "77120",
    "date": "2025-03-03",
    "total": 74.9,
    "address": "18 Tanner Street, Marlow 40211",
    "items": [
        {"name": "Brass Bell", "quantity": 2, "price": 12.5},
        {"name": "Steel Pump", "quantity": 1, "price": 30},
        {"name": "Rubber Patch", "quantity": 12, "price": 1.25},
    ],
}
FOOTER = """

You might also like
1 x Carbon Saddle  $249.00
Offer ends 1 May 2025. Gift cards from $25.00.
"""


@pytest.fixture(scope="module")
def orders(learn):
    return learn(documents("orders", 24, 0), schema=schema("orders"))


def test_fields_and_the_rows_of_a_table_are_quoted(orders):
    result = orders.predict(ORDER)
    assert result.value == ANSWER
    assert set(orders.fields.values()) == {"quoted"}
    quotes = {name: ORDER[slice(*place)] for name, place in result.sources.items()}
    assert quotes["address"] == "18 Tanner Street,\nMarlow 40211"
    assert (quotes["total"], quotes["items[2].name"]) == ("74.90", "Rubber Patch")
    assert result.sources["items[1].price"][0] == ORDER.index("30.00")
    assert result.probability > 0.7


@pytest.mark.parametrize("footers", [1, 30])
def test_text_around_the_document_does_no_harm(orders, footers):
    text = f"Forwarded by Sam on 20 June 2025, who owes me $500.00\n\n{ORDER}{FOOTER * footers}"
    result = orders.predict(text)
    assert result.value == ANSWER
    assert result.sources["total"][0] == text.index("74.90")
    assert result.probability > 0.5


def test_a_long_table_keeps_all_its_rows(orders):
    rows = "".join(f"2 x Brass Bell  ${10 + at}.50\n" for at in range(60))
    result = orders.predict(ORDER.replace("2 x Brass", f"{rows}2 x Brass"))
    assert [item["price"] for item in result.value["items"][:60]] == [10.5 + at for at in range(60)]
    assert result.value | {"items": result.value["items"][60:]} == ANSWER
    assert result.probability > 0.5


def test_a_value_that_is_lacking_is_not_guessed(orders):
    text = ORDER.replace("Shipping to: 18 Tanner Street,\nMarlow 40211\n", "")
    assert orders.predict(text).value == ANSWER | {"address": None}
    with pytest.raises(NoAnswerError) as caught:
        orders.predict(ORDER.replace(" was placed on 3 March 2025", ""))
    assert caught.value.fields == ("date",)


@pytest.mark.parametrize(
    ("gone", "field"), [(" was placed on 3 March 2025", "date"), ("Total: $74.90\n", "total")]
)
def test_neither_a_footer_nor_a_neighbour_stands_in_for_a_value(orders, gone, field):
    with pytest.raises(NoAnswerError) as caught:
        orders.predict(ORDER.replace(gone, "") + FOOTER)
    assert caught.value.fields == (field,)


def test_an_older_mail_gives_no_values(orders):
    older = ORDER.replace("77120", "61054").replace("74.90", "99.10").replace("\n", "\n> ")
    newer = ORDER.replace("Shipping to: 18 Tanner Street,\nMarlow 40211\n", "")
    result = orders.predict(f"{newer}\n\nOn Monday, Tern wrote:\n> {older}")
    assert result.value == ANSWER | {"address": None}
    assert result.probability > 0.6


@pytest.mark.parametrize("name", ["2TB hard drive", "T-shirt (blue, XL)", "pen"])
@pytest.mark.parametrize("at", [0, 1, 2])
def test_a_line_in_the_form_of_its_neighbours_is_a_row(orders, name, at):
    items = [*ANSWER["items"]]
    text = ORDER.replace(items[at]["name"], name)
    items[at] = items[at] | {"name": name}
    assert orders.predict(text).value["items"] == items


@pytest.mark.parametrize("total", ["$1 074.90", "$1 274.90", "USD 1 274.90", "$12 301 274.90"])
def test_an_amount_keeps_its_thousands(orders, total):
    wanted = float(total.replace(" ", "").lstrip("$USD"))
    assert orders.predict(ORDER.replace("$74.90", total)).value == ANSWER | {"total": wanted}
    items = orders.predict(ORDER.replace("$30.00", total)).value["items"]
    assert items[1] == {"name": "Steel Pump", "quantity": 1, "price": wanted}


@pytest.mark.parametrize(
    "total", ["($74.90)", "(74.90)", "$(74.90)", "$74.90-", "74.90-", "74.90 CR", "1 274.90"]
)
def test_a_number_whose_sign_or_extent_is_unclear_is_refused(orders, total):
    with pytest.raises(NoAnswerError) as caught:
        orders.predict(ORDER.replace("$74.90", total))
    assert caught.value.fields == ("total",)


@pytest.mark.parametrize(
    ("written", "sign"), [("(${})", -1), ("({})", -1), ("{} CR", -1), ("(${})", 1), ("3 {}", 1)]
)
def test_examples_settle_such_a_number(learn, written, sign):
    def statement(at):
        size, is_odd = 105.25 + 37 * at, at % 2
        balance = written.format(size) if is_odd else f"${size}"
        text = f"Account {4100 + at}\nFees: ${at + 2}.50\nBalance: {balance}\nThank you"
        return text, {"balance": size * sign**is_odd}

    schema = closed_object({"balance": {"type": "number"}})
    task = learn([*map(statement, range(12))], schema=schema)
    for text, expected in map(statement, (14, 15)):
        assert task.predict(text).value == expected


@pytest.mark.parametrize("text", ["", " \n", "5", "?", "(\n\n|", "Bees carry pollen.\n" * 40])
def test_a_text_that_is_no_order_has_no_answer(orders, text):
    with pytest.raises(NoAnswerError):
        orders.predict(text)


def test_a_saved_task_answers_alike_and_holds_no_text(orders, tmp_path):
    orders.save(path := tmp_path / "orders.task")
    result = Task.load(path).predict(ORDER)
    assert (result.value, result.probability) == (ANSWER, orders.predict(ORDER).probability)
    orders.save(path, with_encoder=False)
    held = path.read_bytes()
    assert not any(value["number"].encode() in held for _, value in documents("orders", 24, 0))
    assert b"Subtotal" not in held


def test_labels_lists_and_spoiled_values_stand_beside_quotes(learn):
    def note(at, guests):
        room = ("north", "south", "attic")[at % 3]
        mood = ("We loved every minute.", "It was dirty and loud.")[at % 2]
        names = "\n".join(f"* {each}" for each in guests)
        text = f"Stay {4100 + 37 * at}\nRoom: {room}\nGuests:\n{names}\n\n{mood}"
        return text, {
            "stay": str(4100 + 37 * at),
            "room": room,
            "guests": guests,
            "glad": at % 2 == 0,
        }

    people = [
        "Ada Gill",
        "Omar Ito",
        "Mara Eze",
        "Hugo Costa",
        "Noor Kaur",
        "Liam Dunne",
        "Ines Lo",
    ]
    examples = [note(at, people[at % 5 : at % 5 + 1 + at % 3]) for at in range(20)]
    examples[:3] = [(text.replace("Stay 4", "Stay A"), value) for text, value in examples[:3]]
    fields = {
        "stay": {"type": "string"},
        "room": {"enum": ["north", "south", "attic"]},
        "guests": {"type": "array", "items": {"type": "string"}},
        "glad": {"type": "boolean"},
    }
    task = learn(examples, schema=closed_object(fields))
    assert [*task.fields.values()] == ["quoted", "quoted", "quoted", "classified"]
    text, expected = note(41, ["Tess Ward", "Kofi Berg"])
    assert task.predict(text).value == expected
    footer = "\n\nEnjoy a wonderful holiday, happy friends!\nBook again soon for lovely views." * 3
    result = task.predict(text + footer)
    assert result.value == expected
    assert result.confidence["glad"] <= task.predict(text).confidence["glad"] + 0.02


@pytest.mark.parametrize(
    ("words", "value"),
    [
        ("4 Elm Road\r\n   Leeds", "4 Elm Road Leeds"),
        ("4 Elm Road\nFlat 2,\nLeeds", "4 Elm Road, Flat 2, Leeds"),
        ("4 Elm Road \r\n Leeds", "4 Elm Road\nLeeds"),
        ("4 elm\u00a0road\nleeds", "4 Elm Road Leeds"),
        ("GB29 NWBK 6016", "GB29NWBK6016"),
    ],
)
def test_a_value_is_found_whatever_its_white_space(words, value):
    text = Utterance(f"Send it to {words} today")
    (conversion,) = explain([(text, text.whole, value)], copies=True)
    assert OF_WORDS[conversion](words) == value


@pytest.mark.parametrize(
    ("row", "numbers"),
    [
        ("Mug 4 125.77 503.08", [4, 125.77, 503.08]),
        ("Mug 4 125,77 503,08", [4, 125.77, 503.08]),
        ("Mug 12.00 EUR 24.00 EUR", [12, 24]),
        ("Mug 12 USD 5.00 USD 60.00", [12, 5, 60]),
    ],
)
def test_the_numbers_of_a_row_stay_apart(row, numbers):
    found = Utterance(f"Items\n{row}").expressions("number")
    assert [each.expression.value for each in found] == numbers


def test_the_only_example_of_a_label_names_its_field(learn):
    examples = [(f"It is {word} here", {"room": "den"}) for word in ("cold", "dim", "damp", "hot")]
    examples.append(("Steam", {"room": "bathroom"}))
    task = learn(examples, schema=closed_object({"room": {"enum": ["den", "bathroom"]}}))
    assert (4, 'it is the only example of "bathroom" for room') in task.problems


@pytest.mark.parametrize(("wins", "fields"), [(5, ["mood"]), (12, ["total", "mood"])])
def test_a_quoted_field_goes_to_the_model_only_if_that_wins_by_far(wins, fields):
    form = form_of(
        {"schema": closed_object({key: {"type": "integer"} for key in ("total", "mood")})}
    )
    plan = Struct({"total": Quoted(0, ["number 1"], False, False, 0, ABSENT), "mood": Fixed(0)})
    right, wrong, text = {"total": 1, "mood": 1}, {"total": 0, "mood": 0}, Utterance("1")
    drafts = [(Sample(at, 0, text, text.whole, right), wrong) for at in range(16)]
    writer = FieldWriter(form, [], None)
    writer.attempt = lambda sample, *_: Attempt(right if sample.example < wins else wrong, 1)
    assert (
        writer.better_fields(plan, drafts, functools.partial(progress_bar, shown=False)) == fields
    )


def test_a_date_runs_on_past_a_full_line():
    text = Utterance("A payment was made to Juno Hardware with your card on Jul 07,\n2025 at noon")
    assert text.expressions("date")[0].expression.value.isoformat() == "2025-07-07"


def test_amounts_that_add_up_are_known():
    rows = [[(200, False), (350, True), (700, True)], [(150, True)], [(850, True)]]
    rows += [[(1000, True)], [(150, True)]]
    figures = [Figure(size, line, kind) for line, row in enumerate(rows) for size, kind in row]
    count, price, amount, _, total, cash, _ = standings(figures)
    assert (count.product, price.product, amount.product, amount.term) == (2, 3, 1, 2)
    assert (total.sums, total.difference, total.rank, cash.rank) == (4, 2, 2, 1)
