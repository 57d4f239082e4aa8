"""Optimize the instructions with the gepa package."""

from collections.abc import Mapping, Sequence

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch, ProposalFn
from gepa.core.state import GEPAState

import task

Examples = Mapping[str, Sequence[Mapping[str, str]]]
LIMIT = 5000


class Adapter:
    """Runs the stand-in agent for gepa, and counts its calls."""

    propose_new_texts: ProposalFn | None = None

    def __init__(self) -> None:
        """Start with no calls."""
        self.calls = 0

    def evaluate(
        self, batch: list[str], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[str, str]:
        """Answer and score some tickets. A trace is the scorer's note."""
        self.calls += len(batch)
        answers = [task.agent(candidate["instructions"], ticket) for ticket in batch]
        scored = [task.score(ticket, answer) for ticket, answer in zip(batch, answers, strict=True)]
        notes = [note for _, note in scored] if capture_traces else None
        return EvaluationBatch(outputs=answers, scores=[value for value, _ in scored], trajectories=notes)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: EvaluationBatch[str, str], components_to_update: list[str]
    ) -> Examples:
        """Give the proposer the scorer's notes."""
        return {"instructions": [{"feedback": note} for note in eval_batch.trajectories or []]}


class Silent:
    """Drops gepa's log."""

    def log(self, message: str) -> None:
        """Do nothing."""


def propose(candidate: dict[str, str], reflective_dataset: Examples, components_to_update: list[str]) -> dict[str, str]:
    """Append what the stand-in proposer suggests."""
    feedback = " ".join(example["feedback"] for example in reflective_dataset["instructions"])
    return {"instructions": f"{candidate['instructions']} {task.proposer(candidate['instructions'], feedback)}".strip()}


def solved(gepa_state: GEPAState[str, int]) -> bool:
    """Stop as soon as any candidate has the whole held-out gain."""
    return any(task.held_out_score(candidate["instructions"]) == 1 for candidate in gepa_state.program_candidates)


def calls_needed(tickets: list[str], seed: int, minibatch: int) -> int:
    """Return the agent's calls until the whole gain, with half of the tickets for validation."""
    adapter, half = Adapter(), len(tickets) // 2
    optimize(
        seed_candidate={"instructions": task.INSTRUCTIONS},
        trainset=tickets[:half],
        valset=tickets[half:],
        adapter=adapter,
        custom_candidate_proposer=propose,
        reflection_minibatch_size=minibatch,
        cache_evaluation=True,
        stop_callbacks=solved,
        max_metric_calls=LIMIT,
        logger=Silent(),
        seed=seed,
    )
    if adapter.calls >= LIMIT:
        raise RuntimeError(f"gepa did not reach the whole gain with seed {seed}")
    return adapter.calls
