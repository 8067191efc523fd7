from dataclasses import dataclass


@dataclass
class Case:
    """A launch whose arrays must end with the same bits on a card and on the simulator."""

    name: str  # without blanks
    chips: list[str]  # "sm_80=7.0" puts .version and .target in front of the PTX
    ptx: str
    arguments: list  # as for sim.running.run
    options: list  # --grid, --cluster, --block, --shared or --kernel, each with its value
