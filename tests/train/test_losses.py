"""Each loss against a slow loop of its formula, in values and gradients."""

import math
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn import functional

from sameface.models.detectors import decode_retinaface, retinaface_anchors
from sameface.train.head import ShardedSoftmax
from sameface.train.losses import margins, masked, pairs
from sameface.train.losses.center import CenterLoss
from sameface.train.losses.multibox import encode_targets, multibox_loss
from sameface.train.samplers import AdaptiveWeights, SimilarPeople

LABELS = torch.tensor([0, 0, 1, 2, 2, 2, 4])


def random(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)).requires_grad_()


def n(x):
    return x / x.square().sum().sqrt()


def assert_same(fast, slow, *inputs):
    assert slow > 0
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(torch.autograd.grad(fast, inputs), torch.autograd.grad(slow, inputs))


def arc(cosine, m=0.5):
    return torch.cos(cosine.acos() + m) if cosine.acos() + m <= math.pi else cosine - m * math.sin(m)


def sphere(cosine):
    k, blend = int(4 * cosine.detach().acos() / math.pi), 1000 / (1 + 0.12 * 500)
    return (blend * cosine + (-1) ** k * torch.cos(4 * cosine.acos()) - 2 * k) / (1 + blend)


@pytest.mark.parametrize("name", ["arcface", "cosface", "elasticface", "sphereface", "softmax"])
def test_margin_softmax(name):
    features, head = random(7, 3), ShardedSoftmax(random(5, 3, seed=1).detach())
    with torch.no_grad():
        features[0] = 0.05 - head.centres[0]  # past pi - m
    torch.manual_seed(0)
    drawn = 0.5 + 0.05 * torch.randn(7, dtype=torch.float64)
    margin, formula, scale = {
        "arcface": (margins.arcface, lambda cosine, i: arc(cosine), 64),
        "cosface": (margins.cosface, lambda cosine, i: cosine - 0.35, 64),
        "elasticface": (margins.elasticface, lambda cosine, i: arc(cosine, drawn[i]), 64),
        "sphereface": (partial(margins.sphereface, step=500), lambda cosine, i: sphere(cosine), None),
        "softmax": (torch.nn.Identity(), lambda cosine, i: cosine, None),
    }[name]
    slow = 0
    for i, (x, label) in enumerate(zip(features, LABELS, strict=True)):
        cosines = [n(x) @ n(centre) for centre in head.centres]
        logits = [(scale or x.norm()) * (formula(c, i) if j == label else c) for j, c in enumerate(cosines)]
        slow = slow - (logits[label].exp() / sum(logit.exp() for logit in logits)).log() / 7
    torch.manual_seed(0)
    assert_same(head(features, LABELS, margin, scale).loss, slow, features, head.centres)


@pytest.mark.parametrize(("rate", "kept"), [(0.2, 20), (0.01, 4)])
def test_partial_fc_keeps_the_batchs_classes_and_fills_its_quota(rate, kept):
    features, head = random(7, 3), ShardedSoftmax(random(100, 3, seed=1).detach(), rate)
    loss = head(features, LABELS * 20, torch.nn.Identity(), 4).loss
    loss.backward()
    used = head.centres.grad.any(1).nonzero()[:, 0]
    logits = 4 * functional.normalize(features) @ functional.normalize(head.centres[used]).T
    assert len(used) == kept
    torch.testing.assert_close(
        loss, functional.cross_entropy(logits, torch.tensor([used.tolist().index(c) for c in LABELS * 20]))
    )


def each_pair(x):
    return [(1 if LABELS[i] == LABELS[j] else -1, n(x[i]), n(x[j])) for i in range(7) for j in range(7) if i != j]


@pytest.mark.parametrize("signs", [(1,), (-1,), (1, -1)])
def test_intra_and_inter(signs):
    x = random(7, 4)
    slow = sum(max(0.1 + y * (0.3 - a @ b), 0) for y, a, b in each_pair(x) if y in signs) / 42
    assert_same(pairs.intra_inter_loss(functional.normalize(x), LABELS, intra=1 in signs, inter=-1 in signs), slow, x)


def test_marginal():
    x = random(7, 4)
    slow = sum(max(0.3 + y * ((a - b).square().sum() - 1.2), 0) for y, a, b in each_pair(x)) / 42
    assert_same(pairs.marginal_loss(functional.normalize(x), LABELS), slow, x)


def test_center_loss_and_its_update():
    x, before = random(7, 4), random(5, 4, seed=1).detach()
    loss = CenterLoss(before)
    assert_same(
        loss(x, LABELS), 0.008 / 2 * sum((x[i] - before[y]).square().sum() for i, y in enumerate(LABELS)) / 7, x
    )
    for j in range(5):
        own = x[j == LABELS].detach()
        torch.testing.assert_close(loss.centres[j], before[j] - 0.1 * (before[j] - own).sum(0) / (1 + len(own)))


def test_distillation_and_contrastive():
    s, t = random(7, 4), random(7, 4, seed=1)
    assert_same(
        masked.distillation_loss(s, t), sum((n(a) - n(b)).square().sum() / 4 for a, b in zip(s, t, strict=True)) / 7, s
    )
    assert torch.autograd.grad(masked.distillation_loss(s, t), t, allow_unused=True) == (None,)
    assert_same(
        masked.contrastive_loss(s, t), sum((s[i, d] - t[i, d]) ** 2 for i in range(7) for d in range(4)) / 28 / 3, s, t
    )


@pytest.mark.parametrize("restrained", [False, True])
def test_self_restrained_triplet(restrained):
    p, q = (functional.normalize(random(7, 4, seed=seed)).detach() for seed in (1, 2))
    a = functional.normalize(0.3 * random(7, 4) + (-q if restrained else q))
    limit = sum((p[i] - q[i]).square().sum() for i in range(7)) / 7
    slow = (
        sum(
            max((a[i] - p[i]).square().sum() - (limit if restrained else (a[i] - q[i]).square().sum()) + 2, 0)
            for i in range(7)
        )
        / 7
    )
    assert_same(masked.self_restrained_triplet_loss(a, p, q), slow, a)


def test_multibox():
    boxes, classes, landmarks = (random(2, 30, width, seed=width) for width in (4, 2, 10))
    targets, positives = torch.full((2, 30, 14), torch.nan, dtype=torch.float64), [(0, 3), (0, 9), (1, 5)]
    for place in positives:
        targets[place] = 0.5
    targets[1, 5, 4:] = torch.nan

    def huber(errors):
        return sum(e**2 / 2 if abs(e) < 1 else abs(e) - 0.5 for e in errors)

    slow = sum(-classes[p].softmax(0)[1].log() + 0.25 * huber(boxes[p] - 0.5) for p in positives) / 3
    slow = slow + 0.1 * sum(huber(landmarks[p] - 0.5) for p in positives[:2]) / 2
    for image, count in ((0, 14), (1, 7)):
        errors = [-classes[image, a].softmax(0)[0].log() for a in range(30) if (image, a) not in positives]
        slow = slow + sum(sorted(errors, reverse=True)[:count]) / 3
    assert_same(sum(multibox_loss(boxes, classes, landmarks, targets).values()), slow, boxes, classes, landmarks)


def test_targets_decode_to_the_face():
    box, points = np.array([[100, 120, 190, 230.0]]), np.arange(130, 140.0).reshape(1, 5, 2)
    targets = encode_targets(anchors := retinaface_anchors(640), box, points)[None]
    positive = ~np.isnan(targets[..., :1])
    found = decode_retinaface(
        [targets[..., :4], np.concatenate([~positive, positive], 2) * 1.0, targets[..., 4:]], 640, 0.5
    )
    assert (len(anchors), len(found.boxes) > 3) == (16_800, True)
    assert np.allclose(found.boxes, box, atol=1e-3)
    assert np.allclose(found.landmarks, points, atol=1e-3)


def test_adaptive_weights_have_a_floor_and_suppress_noise():
    sampler = AdaptiveWeights(4, noise_cosine=0.1)
    for _ in range(20):
        sampler.update(torch.arange(3), torch.tensor([True, False, False]), torch.tensor([0.8, 0.3, 0.0]))
    assert sampler.weights.tolist() == pytest.approx([0.1, 4, 0.01, 1])


def test_batches_hold_similar_people_in_diverse_looks():
    person, looks = np.arange(6).repeat(10), np.tile([0] * 9 + [1], 6)
    sampler = SimilarPeople(person, looks, torch.eye(3).repeat_interleave(2, 0))
    batches = np.array([sampler.draw(np.random.default_rng(seed), np.ones(60), 8, 4) for seed in range(40)])
    assert all(
        len(set(batch)) == 8 and len(set(person[batch])) == 2 and len(set(person[batch] // 2)) == 1 for batch in batches
    )
    assert looks[batches].mean() > 0.2
