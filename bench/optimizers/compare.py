"""Count the agent's model calls that gepa and skein's mission need for the same held-out gain. All models are stand-ins."""

import argparse
from pathlib import Path
from statistics import mean

import task
import with_gepa
import with_skein

TICKETS = 40


def main() -> None:
    """Print the calls for each seed, and the ratios of their means."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skein", type=Path, help="the skein binary")
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print(f"held-out score: {task.held_out_score(task.INSTRUCTIONS):.3f} -> 1")
    print("seed  gepa(3)  gepa(5)  mission  mission+first answers")
    rows: list[tuple[int, int, int, int]] = []
    for seed in range(args.seeds):
        # Each half has every topic, so that gepa can both learn and validate them all.
        tickets = task.tickets(2 * seed, TICKETS // 2) + task.tickets(2 * seed + 1, TICKETS // 2)
        calls = with_skein.calls_needed(str(args.skein.resolve()), tickets)
        rows.append((with_gepa.calls_needed(tickets, seed, 3), with_gepa.calls_needed(tickets, seed, 5), calls - TICKETS, calls))
        print(f"{seed:4}", *(f"{count:8}" for count in rows[-1]), flush=True)
    small, large, missions, everything = (mean(column) for column in zip(*rows, strict=True))
    print("mean", *(f"{count:8.1f}" for count in (small, large, missions, everything)))
    best = min(small, large)
    print(f"against gepa's better setting: {missions / best:.2f}, or {everything / best:.2f} with the first answers")


if __name__ == "__main__":
    main()
