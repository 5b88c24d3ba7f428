"""A training step of each recipe, beside PyTorch's own passes through the same networks."""

import torch
from common import TEMP, arguments, command, header, row, seconds

from sameface.parallel import cpu_count
from sameface.train.batches import Batches
from sameface.train.recipe import Job
from sameface.train.run import RECIPES, prepare

STEPS = 7
RUNS = [(name, {}) for name in RECIPES] + [("arcface", {"batch_size": 160}), ("arcface", {"network": "iresnet100"})]


def bare_passes(recipe, example):
    """Forward, backward and the optimiser; for MaskInv, also the teacher's forward pass."""
    weights = [parameter for parameter in recipe.network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(weights, 0, fused=True)

    def step():
        with recipe.precision():
            output = recipe.network(example)
            if teacher := getattr(recipe, "_teacher", None):
                teacher(example)
        optimizer.zero_grad()
        sum(part.float().mean() for part in (output if isinstance(output, tuple) else [output])).backward()
        optimizer.step()

    return seconds(step, STEPS)


def measure(name, settings, data):
    trainer = prepare(name, Job((data,), TEMP / "out"), **settings)
    batches, seen = iter(Batches(trainer.recipe, 0, [])), []
    with trainer.recipe.network.register_forward_pre_hook(lambda network, inputs: seen.append(inputs[0])):
        trainer.train_step(next(batches))
    for _ in range(min(50, 800 // trainer.settings.batch_size)):
        next(batches)  # Each covering's texture is drawn once.
    times = (
        seconds(lambda: trainer.train_step(next(batches)), STEPS),
        seconds(lambda: next(batches), STEPS),
        bare_passes(trainer.recipe, seen[0]),
    )
    label = " ".join([name, settings.get("network", "")]).strip()
    row(label, trainer.settings.batch_size, *(f"{1000 * value:.{1 if value < 0.01 else 0}f}" for value in times))


def main():
    data = arguments(__doc__).data / "train"
    torch.set_num_threads(cpu_count())
    header("Recipe", "Batch", "A step, ms", "Of which loading, ms", "Floor, ms")
    for name, settings in RUNS:
        measure(name, settings, data / "rof")
    whole = command("train", "maskinv", "--data", data, "--out", TEMP / "tuned")
    print("\n`sameface train maskinv`, from photos to a calibrated model: {:.0f} s, {:.0f} MB".format(*whole))


if __name__ == "__main__":
    main()
