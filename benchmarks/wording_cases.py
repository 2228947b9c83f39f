"""Short model-labelled requests for `wording.py`: (prompt, expected answer) under a constraint."""

from dataclasses import dataclass
from typing import Literal


@dataclass
class Booking:
    party: int
    restaurant: str
    time: str


@dataclass
class Person:
    name: str
    age: int
    city: str | None


@dataclass
class Review:
    product: str
    sentiment: Literal["positive", "negative"]


@dataclass
class Fact:
    answer: str


SCHEMAS = {
    Booking: {
        "Table for four at Nori, 8pm": {"party": 4, "restaurant": "Nori", "time": "8pm"},
        "Book Luigi's for 2 at 19:30": {"party": 2, "restaurant": "Luigi's", "time": "19:30"},
        "Six of us want to eat at Kiln at noon": {"party": 6, "restaurant": "Kiln", "time": "noon"},
        "7pm at Saffron, three people": {"party": 3, "restaurant": "Saffron", "time": "7pm"},
    },
    Person: {
        "Ada is 36 and lives in London.": {"name": "Ada", "age": 36, "city": "London"},
        "I'm Tomas, 52 years old.": {"name": "Tomas", "age": 52, "city": None},
        "Mei (29) just moved to Lyon": {"name": "Mei", "age": 29, "city": "Lyon"},
        "Our oldest member, Ruth, turned 91": {"name": "Ruth", "age": 91, "city": None},
    },
    Review: {
        "This kettle broke after two days.": {"product": "kettle", "sentiment": "negative"},
        "Best headphones I ever had!": {"product": "headphones", "sentiment": "positive"},
        "The tent leaked all night": {"product": "tent", "sentiment": "negative"},
        "I love my new bike": {"product": "bike", "sentiment": "positive"},
    },
    Fact: {
        "What is the capital of Japan?": {"answer": "Tokyo"},
        "Which planet is the largest?": {"answer": "Jupiter"},
        "Translate 'cat' into French.": {"answer": "chat"},
    },
    list[str]: {
        "Buy milk, eggs and bread": ["milk", "eggs", "bread"],
        "Which cities are named? We flew from Rome to Oslo.": ["Rome", "Oslo"],
        "List the first three months of the year.": ["January", "February", "March"],
    },
    int: {"How many days are in a week?": 7, "What is 12 + 30?": 42, "I have five cats.": 5},
    bool: {"Is the sun a star?": True, "Can pigs fly?": False, "Is ice hot?": False},
}

CHOICES = {
    ("positive", "negative", "neutral"): {
        "I love this phone!": "positive",
        "The battery died after an hour.": "negative",
        "Terrible service, never again.": "negative",
        "What a wonderful evening.": "positive",
        "The parcel weighs two kilos.": "neutral",
        "It does everything I hoped for.": "positive",
    },
    ("billing", "shipping", "technical"): {
        "I was charged twice.": "billing",
        "Where is my parcel?": "shipping",
        "The app crashes when I open it.": "technical",
        "Please send me last month's invoice.": "billing",
        "The courier left it at the wrong door.": "shipping",
        "I get error 500 on login.": "technical",
    },
    ("yes", "no"): {
        "Is Paris in France?": "yes",
        "Is a whale an insect?": "no",
        "Do cows give milk?": "yes",
        "Is the moon made of cheese?": "no",
    },
    ("English", "French", "German"): {
        "Guten Morgen, wie geht es dir?": "German",
        "Je voudrais un café.": "French",
        "Which language do they speak in Berlin?": "German",
        "The train is late again.": "English",
    },
}

REGEXES = {
    r"\d{4}-\d{2}-\d{2}": {
        "The meeting is on 5 March 2024.": "2024-03-05",
        "She was born on July 19, 1987": "1987-07-19",
        "When did Apollo 11 land on the moon?": "1969-07-20",
        "Due by the first of December 2030": "2030-12-01",
    },
    r"\d{1,4}": {
        "How many legs has a dog?": "4",
        "In which year did World War II end?": "1945",
        "We ordered twelve chairs.": "12",
        "What is 9 times 9?": "81",
    },
    r"[a-z.]+@[a-z]+\.[a-z]{2,3}": {
        "Write to ann.lee@example.org for details.": "ann.lee@example.org",
        "My address is bob at example dot com": "bob@example.com",
    },
    r"[A-Z]{3}": {
        "What is the currency code of the euro?": "EUR",
        "We land at LAX at noon.": "LAX",
        "Airport code of London Heathrow?": "LHR",
    },
    r"\d{2}:\d{2}": {"Lunch is at 12:45 today.": "12:45", "Wake me at half past six": "06:30"},
}
