"""What the demo's headlines are made of. Every person, place and organisation is invented."""

from typing import NamedTuple


class Topic(NamedTuple):
    category: str
    subcategory: str
    role: str
    subjects: list[str]
    actions: list[str]
    circumstances: list[str]


# A topic is four lines: its category and role, subjects, actions, and circumstances.
_TOPICS = """
sports, football, Striker
Harbor Rovers, Northgate United, Football League, Riverside Athletic
wins cup final, loses league match, scores winning goal, chases league title
after late penalty, despite red card, before cup match, as football fans cheer

sports, tennis, Tennis star
Tennis Federation, Tennis Open, Baseline Academy, Grand Slam champion
reaches tennis semifinal, saves match point, tops singles ranking, quits doubles tournament
after five sets, on clay court, in tense tiebreak, despite weak serve

finance, markets, Investor
Meridian Bank, Granite Capital, Stock Exchange, Central Bank
lifts profit forecast, sells bank shares, warns stock investors, buys government bonds
as stocks rally, amid inflation fears, after quarterly earnings, as interest rates rise

finance, property, Landlord
Keystone Homes, Housing Agency, Oakline Mortgage, Tenants Union
builds affordable homes, raises apartment rents, lists family homes, offers cheaper mortgage
as house prices soar, amid housing shortage, for home buyers, as tenants protest

news, politics, Senator
Reform Party, Senate Committee, Election Board, Governor's Office
wins senate vote, blocks budget bill, launches election campaign, demands vote recount
after heated debate, as voters waver, before election day, despite party revolt

news, crime, Detective
County Police, District Court, State Prosecutor, Fraud Squad
arrests robbery suspect, reopens murder case, charges gang leader, questions key witness
after police chase, before jury trial, following police raid, as suspect denies charges

health, medicine, Doctor
Mercy Hospital, Health Institute, Lakeside Clinic, Medical Council
tests cancer drug, backs flu vaccine, treats heart patients, studies rare disease
in clinical study, as infections spread, for elderly patients, after hospital review

health, fitness, Trainer
Summit Gym, Runners Club, Pulse Fitness, Yoga Studio
shares workout plan, teaches morning yoga, praises strength training, suggests daily exercise
for weight loss, to build muscle, before marathon season, for fitness beginners

entertainment, movies, Director
Silverlight Studios, Film Academy, Lantern Pictures, Cinema Guild
releases movie trailer, casts lead actor, plans horror sequel, wins film award
at film festival, after box office hit, before movie premiere, as critics rave

entertainment, music, Singer
Velvet Records, City Orchestra, Echo Band, Music Hall
drops debut album, announces concert tour, records love song, tops music charts
with guitar legend, after sold-out concert, as album streams surge, with jazz band

lifestyle, food, Chef
Copper Kitchen, Corner Bakery, Olive Bistro, Cooking School
reveals pasta recipe, bakes chocolate cake, opens seafood restaurant, cooks spicy soup
with fresh herbs, for easy dinner, from seasonal menu, with garlic butter

lifestyle, travel, Pilot
Bluebird Airlines, Coral Cruises, Tourism Board, Island Resort
adds direct flights, picks best beaches, cuts ticket fares, reviews luxury hotels
for summer vacation, as tourists return, despite airport delays, for holiday travelers
"""


def _topic(text: str) -> Topic:
    """Parse one four-line paragraph of `_TOPICS`."""
    (category, subcategory, role), *lists = (line.split(", ") for line in text.splitlines())
    return Topic(category, subcategory, role, *lists)


TOPICS = [_topic(text) for text in _TOPICS.strip().split("\n\n")]

# A headline's opening words, and what they add to the logit of a click.
OPENERS = {"": 0.0, "Report: ": -0.6, "Update: ": -0.3, "Watch: ": 0.5, "Exclusive: ": 1.0}
CLOSERS = [
    *[""] * 5,
    " again",
    " this week",
    " at last",
    ", sources say",
    " for the first time",
    ": what we know so far",
    ", and not everyone is happy about it",
    ", and here is why that matters to you",
]
REMARKS = [
    "{0} {1} called it a turning point, and said that more news would follow from {2}.",
    "Few in {2} had expected it, according to {0} {1}.",
    "{0} {1}, who has followed the story from {2} for years, explains what comes next.",
    "Reaction was swift in {2}, where {0} {1} spoke to reporters on the day.",
]
_SYLLABLES = [first + vowel for first in "bdfgklmnrstv" for vowel in "aeiou"]
_ENDINGS = ["nd", "ra", "ton", "ley", "vik", "mar", "sen", "dor"]


def invented_name(number: int) -> str:
    """A distinct, pronounceable name for each number."""
    number, ending = divmod(number + len(_ENDINGS) * len(_SYLLABLES), len(_ENDINGS))
    name, shift = _ENDINGS[ending], 7 * ending
    while number:
        number, digit = divmod(number, len(_SYLLABLES))
        # Shifting each syllable by the last keeps neighbouring numbers from looking alike.
        shift = (digit + 13 * shift) % len(_SYLLABLES)
        name = _SYLLABLES[shift] + name
    return name.capitalize()
