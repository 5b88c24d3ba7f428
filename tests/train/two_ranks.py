"""Run by torchrun, and imported for the one-process answer."""

import sys
import weakref

import torch
from torch import nn

from sameface.train.distributed import gather, gather_objects, process_group, rank, world_size
from sameface.train.head import ShardedSoftmax, shared
from sameface.train.losses.margins import arcface
from sameface.train.losses.pairs import intra_inter_loss


def loss_and_gradients():
    torch.manual_seed(0)
    network, centres = nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 4)).double(), torch.randn(7, 4).double()
    inputs, labels = torch.randn(8, 6).double(), torch.tensor([0, 2, 2, 4, 6, 1, 0, 2])
    head = ShardedSoftmax(centres)
    wrapped = nn.parallel.DistributedDataParallel(network) if world_size() > 1 else network
    features, labels = gather(wrapped(inputs.chunk(world_size())[rank()])), gather(labels.chunk(world_size())[rank()])
    classified = head(features, labels, arcface, 64)
    loss = classified.loss + shared(intra_inter_loss(nn.functional.normalize(features), labels))
    loss.backward()
    for number, shard in enumerate(gather_objects(head.centres.grad)):
        centres[number :: world_size()] = shard
    return [loss.detach(), classified.cosine, classified.correct, centres, *(p.grad for p in network.parameters())]


if __name__ == "__main__":
    with process_group("cpu"):
        group = weakref.ref(torch.distributed.group.WORLD)
        torch.save(loss_and_gradients(), f"{sys.argv[1]}/{rank()}.pt")
    assert group() is None, "Its threads could abort the process as it exits."
