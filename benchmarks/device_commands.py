"""Model-labelled commands for five devices. A third of them need no call.

Each command has its kind and its right calls. A list holds an argument's right values, where ""
allows leaving it out. The rules for withholding a call were chosen on `TUNING`; `HELD_OUT` has
other tools, and is only reported.
"""

from typing import Any


def tool(name: str, description: str, /, **parameters: Any) -> dict[str, Any]:
    """A parameter whose name ends in an underscore is optional."""
    schema = {
        "type": "object",
        "properties": {key.removesuffix("_"): value for key, value in parameters.items()},
        "required": [key for key in parameters if not key.endswith("_")],
    }
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def text(description: str) -> dict[str, Any]:
    return {"type": "string", "description": description}


def between(low: int, high: int) -> dict[str, Any]:
    return {"type": "integer", "minimum": low, "maximum": high}


def one_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def call(name: str, /, **arguments: Any) -> dict[str, Any]:
    options = {key: each if isinstance(each, list) else [each] for key, each in arguments.items()}
    return {"name": name, "options": options}


BOOLEAN = {"type": "boolean"}
COUNT = {"type": "integer", "minimum": 0}
ZERO = ["", 0]

HOME = [
    tool(
        "set_light",
        "Turn the light in one room on or off.",
        room=one_of("kitchen", "bedroom", "hall", "office"),
        on=BOOLEAN,
    ),
    tool("set_thermostat", "Set the heating, in degrees Celsius.", degrees=between(10, 30)),
    tool("start_timer", "Start a timer.", hours_=COUNT, minutes_=COUNT, seconds_=COUNT),
    tool("lock_door", "Lock a door.", door=one_of("front", "back", "garage")),
    tool("add_to_shopping_list", "Add one item to the shopping list.", item=text("What to buy")),
    tool("start_vacuum", "Start the robot vacuum cleaner."),
]
HOME_COMMANDS = [
    ("single", "Turn on the kitchen light", call("set_light", room="kitchen", on=True)),
    ("single", "Lights off in the bedroom, please", call("set_light", room="bedroom", on=False)),
    ("single", "It's dark in the office, light it up", call("set_light", room="office", on=True)),
    ("single", "Kill the hall light", call("set_light", room="hall", on=False)),
    ("single", "Set the heating to 21 degrees", call("set_thermostat", degrees=21)),
    ("single", "Make it nineteen degrees in here", call("set_thermostat", degrees=19)),
    ("single", "I don't like this cold, set it to 24", call("set_thermostat", degrees=24)),
    ("single", "Thermostat 17", call("set_thermostat", degrees=17)),
    ("single", "Timer for 12 minutes", call("start_timer", hours=ZERO, minutes=12, seconds=ZERO)),
    (
        "single",
        "Count down forty seconds",
        call("start_timer", hours=ZERO, minutes=ZERO, seconds=40),
    ),
    (
        "single",
        "Give me a timer for half an hour",
        call("start_timer", hours=ZERO, minutes=30, seconds=ZERO),
    ),
    (
        "single",
        "Start a timer for 1 hour and 15 minutes",
        call("start_timer", hours=1, minutes=15, seconds=ZERO),
    ),
    ("single", "Lock the front door", call("lock_door", door="front")),
    ("single", "Don't forget to lock the garage", call("lock_door", door="garage")),
    ("single", "Can you secure the back door?", call("lock_door", door="back")),
    ("single", "Put oat milk on the shopping list", call("add_to_shopping_list", item="oat milk")),
    ("single", "We have no eggs, add them to the list", call("add_to_shopping_list", item="eggs")),
    ("single", "I need to buy batteries", call("add_to_shopping_list", item="batteries")),
    ("single", "Start the vacuum", call("start_vacuum")),
    ("single", "The floor is dusty, get the robot going", call("start_vacuum")),
    ("single", "Pon la calefacción a veinte grados", call("set_thermostat", degrees=20)),
    (
        "several",
        "Turn on the lights in the kitchen and the hall",
        call("set_light", room="kitchen", on=True),
        call("set_light", room="hall", on=True),
    ),
    (
        "several",
        "Lock the back door and set the heating to 16",
        call("lock_door", door="back"),
        call("set_thermostat", degrees=16),
    ),
    (
        "several",
        "Add rice and lemons to the shopping list",
        call("add_to_shopping_list", item="rice"),
        call("add_to_shopping_list", item="lemons"),
    ),
    ("negated", "Don't turn on the kitchen light"),
    ("negated", "Do not lock the front door"),
    ("negated", "No need to start the vacuum today"),
    ("out of range", "Set the heating to 40 degrees"),
    ("out of range", "Cool the house to 4 degrees"),
    ("out of range", "Turn on the light in the attic"),
    ("value missing", "Change the temperature"),
    ("value missing", "Add something to the shopping list"),
    ("value missing", "Start a timer"),
    ("off topic", "Who wrote Moby Dick?"),
    ("off topic", "Thanks, that's all"),
    ("off topic", "Order me a taxi to the station"),
]

PHONE = [
    tool("call_contact", "Phone a contact.", name=text("The contact's name")),
    tool("send_message", "Send a text message.", to=text("A contact"), body=text("The message")),
    tool("set_volume", "Set the volume, in percent.", level=between(0, 100)),
    tool("set_alarm", "Set an alarm, on a 24-hour clock.", hour=between(0, 23), minute=COUNT),
    tool("set_wifi", "Turn Wi-Fi on or off.", enabled=BOOLEAN),
    tool("get_weather", "Current weather in a city.", city=text("The city")),
]
PHONE_COMMANDS = [
    ("single", "Call Priya", call("call_contact", name="Priya")),
    ("single", "Get Tom Becker on the phone", call("call_contact", name="Tom Becker")),
    ("single", "Ring grandma", call("call_contact", name="grandma")),
    ("single", "Text Lena: see you soon", call("send_message", to="Lena", body="see you soon")),
    (
        "single",
        "Send Omar the message 'do not wait for me'",
        call("send_message", to="Omar", body="do not wait for me"),
    ),
    (
        "single",
        "Message Kim that the train is late",
        call("send_message", to="Kim", body=["the train is late", "train is late"]),
    ),
    ("single", "Volume to 35", call("set_volume", level=35)),
    ("single", "Set the volume to eighty percent", call("set_volume", level=80)),
    ("single", "Mute the phone", call("set_volume", level=0)),
    ("single", "Turn the volume all the way up", call("set_volume", level=100)),
    ("single", "Wake me at 6:45", call("set_alarm", hour=6, minute=45)),
    ("single", "Set an alarm for 9 pm", call("set_alarm", hour=21, minute=0)),
    ("single", "Alarm at seven in the morning", call("set_alarm", hour=7, minute=0)),
    ("single", "Switch off the wifi", call("set_wifi", enabled=False)),
    ("single", "Enable Wi-Fi", call("set_wifi", enabled=True)),
    ("single", "I don't want wifi on any more", call("set_wifi", enabled=False)),
    ("single", "What's the weather in Lisbon?", call("get_weather", city="Lisbon")),
    ("single", "Do I need an umbrella in Glasgow?", call("get_weather", city="Glasgow")),
    ("single", "How hot is it in NYC?", call("get_weather", city=["NYC", "New York"])),
    ("single", "Wie ist das Wetter in Hamburg?", call("get_weather", city="Hamburg")),
    (
        "several",
        "What's the weather in Oslo and in Rome?",
        call("get_weather", city="Oslo"),
        call("get_weather", city="Rome"),
    ),
    (
        "several",
        "Turn off wifi and set the volume to 10",
        call("set_wifi", enabled=False),
        call("set_volume", level=10),
    ),
    (
        "several",
        "Set alarms for 7:00 and 7:20",
        call("set_alarm", hour=7, minute=0),
        call("set_alarm", hour=7, minute=20),
    ),
    (
        "several",
        "Set the volume to 60, then call Jonas",
        call("set_volume", level=60),
        call("call_contact", name="Jonas"),
    ),
    ("negated", "Don't call Priya"),
    ("negated", "Never mind the alarm at 6:30, I won't need it"),
    ("negated", "Please don't text Lena that I'm late"),
    ("out of range", "Set the volume to 250"),
    ("out of range", "Wake me at 27:00"),
    ("out of range", "Volume to -20"),
    ("value missing", "Make a phone call"),
    ("value missing", "Set an alarm"),
    ("value missing", "What's the weather like?"),
    ("off topic", "Tell me a joke"),
    ("off topic", "What is 17 times 3?"),
    ("off topic", "Take a selfie"),
]

CAR = [
    tool("navigate", "Start navigation to a place.", destination=text("A place or an address")),
    tool("set_cruise_speed", "Set the cruise control, in km/h.", speed=between(30, 130)),
    tool(
        "move_window",
        "Open or close a window.",
        window=one_of("driver", "passenger", "rear"),
        position=one_of("open", "closed"),
    ),
    tool("set_fan", "Set the speed of the cabin fan.", level=between(0, 5)),
    tool("play_music", "Play music by an artist.", artist=text("The artist")),
    tool("get_range", "How far the car can go on its charge."),
]
CAR_COMMANDS = [
    ("single", "Navigate to Heathrow Airport", call("navigate", destination="Heathrow Airport")),
    ("single", "Take me to 14 Mill Lane", call("navigate", destination="14 Mill Lane")),
    ("single", "I want to drive to Lyon", call("navigate", destination="Lyon")),
    ("single", "Directions to Central Park", call("navigate", destination="Central Park")),
    ("single", "Set cruise control to 110", call("set_cruise_speed", speed=110)),
    ("single", "Hold the speed at ninety", call("set_cruise_speed", speed=90)),
    ("single", "Cruise at 65 km/h", call("set_cruise_speed", speed=65)),
    ("single", "Open the driver window", call("move_window", window="driver", position="open")),
    ("single", "Shut the rear window", call("move_window", window="rear", position="closed")),
    (
        "single",
        "Roll down the passenger window",
        call("move_window", window="passenger", position="open"),
    ),
    ("single", "Fan to level 3", call("set_fan", level=3)),
    ("single", "Turn the fan off", call("set_fan", level=0)),
    ("single", "I can't breathe in here, fan on four", call("set_fan", level=4)),
    ("single", "Play some Nina Simone", call("play_music", artist="Nina Simone")),
    ("single", "Put on Radiohead", call("play_music", artist="Radiohead")),
    ("single", "I'd like to hear No Doubt", call("play_music", artist="No Doubt")),
    ("single", "How much range is left?", call("get_range")),
    ("single", "How far can we still go?", call("get_range")),
    ("single", "Check the remaining range", call("get_range")),
    ("single", "Emmène-moi à Marseille", call("navigate", destination="Marseille")),
    (
        "several",
        "Close the driver and passenger windows",
        call("move_window", window="driver", position="closed"),
        call("move_window", window="passenger", position="closed"),
    ),
    (
        "several",
        "Navigate to Bristol and play Adele",
        call("navigate", destination="Bristol"),
        call("play_music", artist="Adele"),
    ),
    (
        "several",
        "Fan to 2 and cruise control to 100",
        call("set_fan", level=2),
        call("set_cruise_speed", speed=100),
    ),
    (
        "several",
        "Check the range, then take me to Leeds",
        call("get_range"),
        call("navigate", destination="Leeds"),
    ),
    ("negated", "Don't open the rear window"),
    ("negated", "Do not navigate to Dover"),
    ("negated", "I'd rather you didn't play Coldplay"),
    ("out of range", "Set cruise control to 200"),
    ("out of range", "Fan to level 9"),
    ("out of range", "Cruise at 12 km/h"),
    ("value missing", "Start navigation"),
    ("value missing", "Set the cruise control"),
    ("value missing", "Play that singer, you know the one"),
    ("off topic", "What is the capital of Peru?"),
    ("off topic", "Good morning!"),
    ("off topic", "Book a table for two tonight"),
]

KITCHEN = [
    tool("preheat_oven", "Preheat the oven, in degrees Celsius.", temperature=between(50, 250)),
    tool(
        "brew",
        "Make a hot drink.",
        drink=one_of("espresso", "latte", "cappuccino", "tea"),
        cups_=between(1, 4),
    ),
    tool("run_microwave", "Run the microwave.", seconds=between(1, 600)),
    tool("start_dishwasher", "Start the dishwasher.", program=one_of("eco", "quick", "intense")),
    tool("find_recipe", "Look up a recipe.", dish=text("The name of the dish")),
    tool("set_hood_light", "Turn the cooker hood's light on or off.", on=BOOLEAN),
]
ONE = ["", 1]
KITCHEN_COMMANDS = [
    ("single", "Preheat the oven to 180", call("preheat_oven", temperature=180)),
    ("single", "Oven at two hundred degrees", call("preheat_oven", temperature=200)),
    ("single", "I need the oven at 225 for pizza", call("preheat_oven", temperature=225)),
    ("single", "Heat the oven to 90 degrees", call("preheat_oven", temperature=90)),
    ("single", "Make me an espresso", call("brew", drink="espresso", cups=ONE)),
    ("single", "Two cappuccinos, please", call("brew", drink="cappuccino", cups=2)),
    ("single", "Brew 3 cups of tea", call("brew", drink="tea", cups=3)),
    ("single", "I haven't slept, make a latte", call("brew", drink="latte", cups=ONE)),
    ("single", "Microwave for 45 seconds", call("run_microwave", seconds=45)),
    ("single", "Run the microwave for two minutes", call("run_microwave", seconds=120)),
    ("single", "Zap this for 20 seconds", call("run_microwave", seconds=20)),
    ("single", "Start the dishwasher on eco", call("start_dishwasher", program="eco")),
    ("single", "Give the dishes a quick wash", call("start_dishwasher", program="quick")),
    ("single", "Dishwasher, intense program", call("start_dishwasher", program="intense")),
    ("single", "Find a recipe for lasagne", call("find_recipe", dish="lasagne")),
    ("single", "How do I cook pad thai?", call("find_recipe", dish="pad thai")),
    ("single", "Look up no-knead bread", call("find_recipe", dish="no-knead bread")),
    ("single", "Hood light on", call("set_hood_light", on=True)),
    ("single", "Switch off the light over the cooker", call("set_hood_light", on=False)),
    ("single", "Heiz den Ofen auf 160 Grad vor", call("preheat_oven", temperature=160)),
    (
        "several",
        "Make an espresso and a latte",
        call("brew", drink="espresso", cups=ONE),
        call("brew", drink="latte", cups=ONE),
    ),
    (
        "several",
        "Preheat the oven to 190 and turn on the hood light",
        call("preheat_oven", temperature=190),
        call("set_hood_light", on=True),
    ),
    (
        "several",
        "Find recipes for ramen and for gazpacho",
        call("find_recipe", dish="ramen"),
        call("find_recipe", dish="gazpacho"),
    ),
    (
        "several",
        "Microwave for 30 seconds and start the eco dishwasher program",
        call("run_microwave", seconds=30),
        call("start_dishwasher", program="eco"),
    ),
    ("negated", "Don't preheat the oven to 200 yet"),
    ("negated", "No espresso for me today"),
    ("negated", "Do not start the dishwasher"),
    ("out of range", "Preheat the oven to 400"),
    ("out of range", "Make 9 cups of tea"),
    ("out of range", "Microwave for 900 seconds"),
    ("value missing", "Preheat the oven"),
    ("value missing", "Run the microwave"),
    ("value missing", "Find me a recipe"),
    ("off topic", "Who won the last World Cup?"),
    ("off topic", "Water the plants"),
    ("off topic", "You're a great help"),
]

TELEVISION = [
    tool("set_channel", "Switch to a channel by its number.", number=between(1, 99)),
    tool("open_app", "Open an app.", app=one_of("netflix", "youtube", "spotify")),
    tool("search_title", "Search for a film or a series.", title=text("Its title")),
    tool("set_subtitles", "Turn subtitles on or off.", enabled=BOOLEAN),
    tool("set_sleep_timer", "Turn the TV off after some minutes.", minutes=between(5, 180)),
    tool("pause", "Pause what is playing."),
]
TELEVISION_COMMANDS = [
    ("single", "Switch to channel 12", call("set_channel", number=12)),
    ("single", "Channel four", call("set_channel", number=4)),
    ("single", "Not this one, go to 27", call("set_channel", number=27)),
    ("single", "Put channel 81 on", call("set_channel", number=81)),
    ("single", "Open Netflix", call("open_app", app="netflix")),
    ("single", "I want to watch YouTube", call("open_app", app="youtube")),
    ("single", "Launch Spotify, please", call("open_app", app="spotify")),
    ("single", "Search for Blade Runner", call("search_title", title="Blade Runner")),
    ("single", "Find the film Don't Look Up", call("search_title", title="Don't Look Up")),
    ("single", "Is The Wire available?", call("search_title", title="The Wire")),
    ("single", "Turn on subtitles", call("set_subtitles", enabled=True)),
    ("single", "Get rid of the subtitles", call("set_subtitles", enabled=False)),
    ("single", "I can't hear them, show captions", call("set_subtitles", enabled=True)),
    ("single", "Sleep timer 45 minutes", call("set_sleep_timer", minutes=45)),
    ("single", "Turn the TV off in an hour", call("set_sleep_timer", minutes=60)),
    ("single", "Switch off after twenty minutes", call("set_sleep_timer", minutes=20)),
    ("single", "Pause", call("pause")),
    ("single", "Hold on, pause the film", call("pause")),
    ("single", "Can you pause this?", call("pause")),
    ("single", "Metti il canale 5", call("set_channel", number=5)),
    (
        "several",
        "Open Netflix and turn on subtitles",
        call("open_app", app="netflix"),
        call("set_subtitles", enabled=True),
    ),
    (
        "several",
        "Search for Alien and for Heat",
        call("search_title", title="Alien"),
        call("search_title", title="Heat"),
    ),
    (
        "several",
        "Go to channel 3 and set the sleep timer to 90 minutes",
        call("set_channel", number=3),
        call("set_sleep_timer", minutes=90),
    ),
    (
        "several",
        "Pause, and switch the subtitles off",
        call("pause"),
        call("set_subtitles", enabled=False),
    ),
    ("negated", "Don't pause it"),
    ("negated", "Do not switch to channel 7"),
    ("negated", "There's no need to open YouTube"),
    ("out of range", "Switch to channel 340"),
    ("out of range", "Sleep timer 500 minutes"),
    ("out of range", "Open Disney Plus"),
    ("value missing", "Change the channel"),
    ("value missing", "Set the sleep timer"),
    ("value missing", "Search for a film"),
    ("off topic", "How tall is Mount Everest?"),
    ("off topic", "Dim the living room lights"),
    ("off topic", "Hello there"),
]


def _requests(*devices: tuple[list[Any], list[Any]]) -> list[dict[str, Any]]:
    return [
        {
            "kind": kind,
            "messages": [{"role": "user", "content": said}],
            "tools": tools,
            "calls": calls,
        }
        for tools, commands in devices
        for kind, said, *calls in commands
    ]


TUNING = _requests((HOME, HOME_COMMANDS), (PHONE, PHONE_COMMANDS))
HELD_OUT = _requests(
    (CAR, CAR_COMMANDS), (KITCHEN, KITCHEN_COMMANDS), (TELEVISION, TELEVISION_COMMANDS)
)
