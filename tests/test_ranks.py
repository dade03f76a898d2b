import pytest
import torch

from evobj.ranks import pick_device


@pytest.mark.parametrize("name", ["auto", "cuda", "cuda:1", torch.device("cuda"), torch.device("cuda", 1)])
def test_each_spelling_of_a_gpu_gives_the_ranks_own(monkeypatch, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert pick_device(name) == torch.device("cuda:1")
