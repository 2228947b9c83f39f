"""Model-labelled texts for `wording.py` whose records have many fields, or optional ones."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Receipt:
    shop: str
    total: float
    payment: Literal["cash", "card"]
    cashier: str | None


@dataclass
class Email:
    sender_name: str
    company: str | None
    phone: str | None
    order_number: str | None


@dataclass
class Meeting:
    title: str
    day: str
    place: str | None
    people: list[str]


DOCUMENTS = {
    Receipt: {
        "GREENLEAF MARKET\n12 Hill Rd\nBread 2.40\nCheese 5.10\nTOTAL 7.50\nVISA ****1182": {
            "shop": "GREENLEAF MARKET", "total": 7.5, "payment": "card", "cashier": None,
        },
        "Cafe Luna\nServed by Marta\n2x Latte 7.00\nTax 0.70\nTotal 7.70\nCash 10.00\nChange 2.30":
            {"shop": "Cafe Luna", "total": 7.7, "payment": "cash", "cashier": "Marta"},
        "Thanks for shopping at Bolt Hardware! Subtotal $41.00, tax $3.28, total $44.28, debit.": {
            "shop": "Bolt Hardware", "total": 44.28, "payment": "card", "cashier": None,
        },
        "Page One Books\nCashier: Tom\nAtlas 24.99\nDiscount -5.00\nAmount due 19.99\nPaid cash": {
            "shop": "Page One Books", "total": 19.99, "payment": "cash", "cashier": "Tom",
        },
    },
    Email: {
        "Hi team,\nOrder A-5521 has not come. Call me on 555-0142.\nBest,\nLena Fox\nOrbit Ltd": {
            "sender_name": "Lena Fox", "company": "Orbit Ltd", "phone": "555-0142",
            "order_number": "A-5521",
        },
        "Dear Mr Hale,\nDo you ship to Norway?\nRegards, Piet Jansen": {
            "sender_name": "Piet Jansen", "company": None, "phone": None, "order_number": None,
        },
        "Hello, this is Omar Aziz from Delta Foods. Please cancel order 88310.": {
            "sender_name": "Omar Aziz", "company": "Delta Foods", "phone": None,
            "order_number": "88310",
        },
        "From: Yuki Mori\nSubject: callback\n\nMy new number is 020 7946 0011. Thanks!": {
            "sender_name": "Yuki Mori", "company": None, "phone": "020 7946 0011",
            "order_number": None,
        },
    },
    Meeting: {
        "Budget review on Friday in Room 4 with Ana and Raj": {
            "title": "Budget review", "day": "Friday", "place": "Room 4", "people": ["Ana", "Raj"],
        },
        "Kim and Lou want a design sync on Monday": {
            "title": "design sync", "day": "Monday", "place": None, "people": ["Kim", "Lou"],
        },
    },
}  # fmt: skip


@dataclass
class Order:
    item: str
    quantity: int = 1
    size: Literal["small", "medium", "large"] = "medium"
    note: str | None = None


@dataclass
class Timer:
    hours: int = 0
    minutes: int = 0
    label: str = ""


@dataclass
class Contact:
    name: str
    email: str | None = None
    age: int | None = None
    city: str = "unknown"


@dataclass
class Flight:
    destination: str
    origin: str | None = None
    passengers: int = 1
    one_way: bool = False


DEFAULTS = {
    Order: {
        "Three large lattes please": {"quantity": 3, "size": "large", "note": None},
        "A cappuccino": {"quantity": 1, "size": "medium", "note": None},
        "One small tea, note: no sugar": {"quantity": 1, "size": "small", "note": "no sugar"},
        "I'll take 4 muffins": {"quantity": 4, "size": "medium", "note": None},
    },
    Timer: {
        "A timer for 5 minutes": {"hours": 0, "minutes": 5, "label": ""},
        "2 hours for the roast": {"hours": 2, "minutes": 0, "label": "roast"},
        "Set 1 hour and 20 minutes": {"hours": 1, "minutes": 20, "label": ""},
        "Pasta timer, 9 minutes": {"hours": 0, "minutes": 9, "label": "Pasta"},
    },
    Contact: {
        "Ada, 36, lives in Leeds": {"email": None, "age": 36, "city": "Leeds"},
        "Add Bo, bo@example.org": {"email": "bo@example.org", "age": None, "city": "unknown"},
        "Save Carla": {"email": None, "age": None, "city": "unknown"},
        "From Porto comes Rui (rui@example.com), aged 51": {
            "email": "rui@example.com", "age": 51, "city": "Porto",
        },
    },
    Flight: {
        "Fly me to Oslo": {"origin": None, "passengers": 1, "one_way": False},
        "Two one-way tickets from Rome to Cairo": {
            "origin": "Rome", "passengers": 2, "one_way": True,
        },
        "Lima for 3 people": {"origin": None, "passengers": 3, "one_way": False},
        "To Seoul, leaving from Paris": {"origin": "Paris", "passengers": 1, "one_way": False},
    },
}  # fmt: skip
