import numpy as np
import pytest
import torch

from sameface.errors import ModelError
from sameface.models.cards import load_model
from sameface.models.recognizer import OnnxRecognizer, probe_crops
from sameface.models.store import checked
from sameface.train.backbones import load_backbone, new_backbone
from sameface.train.networks.retinaface import RetinaFace
from sameface.train.run import RECIPES, export
from sameface.train.settings import PRESETS, load_settings
from sameface.train.weights import to_tensor

CROPS = torch.from_numpy(np.stack(probe_crops()))


def embed(backbone):
    with torch.no_grad():
        return torch.nn.functional.normalize(backbone.eval()(to_tensor(CROPS, backbone.preprocessing))).numpy()


@pytest.mark.parametrize(
    ("name", "millions"),
    [("iresnet18", 24.03), ("iresnet34", 34.14), ("iresnet50", 43.59), ("iresnet100", 65.16), ("mobilefacenet", 2.06)],
)
def test_sizes_are_those_of_the_published_networks(name, millions):
    with torch.device("meta"):
        assert sum(p.numel() for p in new_backbone(name).parameters()) / 1e6 == pytest.approx(millions, abs=0.01)


def test_the_largest_networks_have_their_published_keys_and_shapes():
    with torch.device("meta"):
        deep, detector = new_backbone("iresnet140", 0.4), RetinaFace("resnet50")
        assert deep(torch.zeros(2, 3, 112, 112)).shape == (2, 512)
        assert [output.shape for output in detector(torch.zeros(2, 3, 640, 640))] == [
            (2, 16_800, width) for width in (4, 2, 10)
        ]
    assert {"layer3.47.bn3.weight", "layer1.0.downsample.1.bias", "features.running_mean"} <= deep.state_dict().keys()
    assert sum(p.numel() for p in detector.body.parameters()) == 23_508_032  # ResNet-50 without its classifier


@pytest.mark.parametrize("by_file", [False, True])
def test_an_onnx_recogniser_computes_the_same_in_torch(by_file):
    model = load_model("sface")
    backbone = load_backbone(str(checked(model, model.card.weights)) if by_file else "sface").backbone
    assert np.vecdot(embed(backbone), list(map(OnnxRecognizer(model), probe_crops()))).min() > 0.999


@pytest.mark.parametrize("name", ["iresnet18", "mobilefacenet"])
def test_a_checkpoint_exports_and_its_export_can_be_fine_tuned(tmp_path, name):
    torch.manual_seed(0)
    network = new_backbone(name)
    for module in network.modules():
        module.momentum = 1.0
    network(to_tensor(CROPS, network.preprocessing))  # gives it statistics
    torch.save({f"module.{key}": value for key, value in network.state_dict().items()}, tmp_path / "backbone.pth")
    export(tmp_path / "backbone.pth", tmp_path / "model", "RGB")
    assert np.allclose(embed(load_backbone(str(tmp_path / "model")).backbone), embed(network), atol=1e-3)
    assert (
        np.vecdot(embed(network), list(map(OnnxRecognizer(load_model(tmp_path / "model")), probe_crops()))).min()
        > 0.998
    )


def test_a_checkpoint_never_runs_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"weight": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(ModelError, match="plain weights"):
        load_backbone(str(tmp_path / "trap.pth"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("preset", sorted(PRESETS.iterdir()), ids=lambda path: path.stem)
def test_presets_fit_the_recipe_that_they_name(preset):
    recipe = preset.read_text().split()[2].rstrip(".")
    assert load_settings(RECIPES[recipe].settings_type, preset.stem, {}).steps > 50_000
