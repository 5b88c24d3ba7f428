"""Classification with a margin, on faces that are masked at random.

With `loss = "arcface"` this is Hsu et al.'s MaskInvArcface, and with "elasticface" ElasticFace-Arc-Aug.
"""

from collections.abc import Callable
from functools import partial
from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

from sameface.train.distributed import gather
from sameface.train.head import shared
from sameface.train.losses import margins
from sameface.train.losses.center import CenterLoss
from sameface.train.losses.pairs import marginal_loss
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.settings import Share

_COSINE_MARGINS: dict[str, Callable[..., Tensor]] = {
    "arcface": margins.arcface,
    "cosface": margins.cosface,
    "elasticface": margins.elasticface,
}


class ArcFaceSettings(RecognitionSettings, frozen=True):
    loss: Literal["arcface", "cosface", "elasticface", "sphereface", "center", "marginal"] = "arcface"
    margin: Share | None = None  # by default, each loss's usual one


class ArcFaceRecipe(RecognitionRecipe[ArcFaceSettings]):
    settings_type = ArcFaceSettings

    def __init__(self, settings: ArcFaceSettings, job: Job) -> None:
        super().__init__(settings, job)
        means = self.class_means()
        self.add_head(means)
        if settings.loss == "center":
            self.local["center"] = CenterLoss(means)

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        name, features = self.settings.loss, network(self.inputs(batch["covered"])).float()
        if name in _COSINE_MARGINS:
            margin = partial(
                _COSINE_MARGINS[name], **({} if self.settings.margin is None else {"m": self.settings.margin})
            )
            return {name: self.classify(features, batch, margin).loss}
        # The other three keep the feature's length as their scale.
        features, labels = gather(features), gather(batch["label"])
        if name == "sphereface":
            return {name: self.local["head"](features, labels, partial(margins.sphereface, step=step), None).loss}
        added = (
            self.local["center"](features, labels)
            if name == "center"
            else marginal_loss(functional.normalize(features), labels)
        )
        return {"softmax": self.local["head"](features, labels, nn.Identity(), None).loss, name: shared(added)}
