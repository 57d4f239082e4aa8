"""The task, and the stand-ins for the agent, its scorer and the proposer. Both optimizers get the same ones."""

import random
import re

TOPICS = ("returns", "shipping", "warranty", "billing", "vouchers", "repairs", "privacy", "stock")
KNOWN_TOPICS = 3
RULE = re.compile(r"Send \w+ tickets to desk \d+\.")


def rule(topic: str) -> str:
    """Return the sentence that teaches the agent one topic."""
    return f"Send {topic} tickets to desk {11 * (TOPICS.index(topic) + 1)}."


INSTRUCTIONS = " ".join(["Route each ticket.", *map(rule, TOPICS[:KNOWN_TOPICS])])


def tickets(seed: int, count: int) -> list[str]:
    """Return tickets with the topics in equal shares, shuffled."""
    topics = [TOPICS[i % len(TOPICS)] for i in range(count)]
    random.Random(seed).shuffle(topics)
    return [f"Ticket {seed}-{i} is about {topic}." for i, topic in enumerate(topics)]


def topic_of(ticket: str) -> str:
    """Return a ticket's topic."""
    return next(topic for topic in TOPICS if f"about {topic}" in ticket)


def agent(instructions: str, ticket: str) -> str:
    """Answer rightly if the instructions have the topic's rule."""
    needed = rule(topic_of(ticket))
    return needed if needed in instructions else "Send it to the front desk."


def score(ticket: str, answer: str) -> tuple[float, str]:
    """Return a score, and a note that gives the rule if the answer is wrong."""
    needed = rule(topic_of(ticket))
    return (1.0, "Right.") if answer == needed else (0.0, f"Wrong. {needed}")


def proposer(instructions: str, feedback: str) -> str:
    """Return the rules that the feedback gives and the instructions lack."""
    return " ".join(found for found in dict.fromkeys(RULE.findall(feedback)) if found not in instructions)


def held_out_score(instructions: str) -> float:
    """Return the mean on tickets that no optimizer sees. These calls are not counted."""
    unseen = tickets(-1, 80)
    return sum(score(ticket, agent(instructions, ticket))[0] for ticket in unseen) / len(unseen)
