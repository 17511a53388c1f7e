"""SFI, FIM, CAUM and NRMS in PyTorch, as research code writes them, at the papers' sizes.

CAUM is in the form of its authors' code, which joins the candidate to each click before attention.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

VOCABULARY, WORD_SIZE, TITLE, HISTORY = 30_000, 300, 20, 50


class Pooling(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(size, 200), nn.Tanh(), nn.Linear(200, 1))

    def forward(self, items: Tensor) -> Tensor:
        return (self.weigh(items).softmax(-2) * items).sum(-2)


class SelfAttention(nn.Module):
    def __init__(self, size: int, heads: int = 20, head_size: int = 20) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(size, 3 * heads * head_size, bias=False)

    def forward(self, items: Tensor) -> Tensor:
        parts = self.project(items.flatten(0, -3)).unflatten(-1, (3, self.heads, -1))
        mixed = functional.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4))
        return mixed.transpose(1, 2).reshape(*items.shape[:-1], -1)


class Sfi(nn.Module):
    def __init__(self, selected: int = 5) -> None:
        super().__init__()
        self.selected = selected
        self.words = nn.Sequential(nn.Embedding(VOCABULARY, WORD_SIZE), nn.Dropout(0.2))
        self.levels = nn.ModuleList(
            nn.Conv1d(size, 150, 3, padding=rate, dilation=rate)
            for size, rate in ((WORD_SIZE, 1), (150, 2), (150, 3))
        )
        self.level_query = nn.Parameter(torch.randn(150, 1))
        self.word_query = nn.Parameter(torch.randn(150, 1))
        self.project = nn.Linear(150, 150)
        self.convolve = nn.Sequential(
            nn.Conv3d(3, 32, 3, padding=1), nn.ReLU(), nn.MaxPool3d(3, ceil_mode=True),
            nn.Conv3d(32, 16, 3, padding=1), nn.ReLU(), nn.MaxPool3d((2, 3, 3), ceil_mode=True),
        )  # fmt: skip
        self.predict = nn.LazyLinear(1)

    def encode(self, titles: Tensor) -> tuple[Tensor, ...]:
        level, levels = self.words(titles.flatten(0, -2)).transpose(1, 2), []
        for convolution in self.levels:
            level = convolution(level).relu()
            levels.append(level.transpose(1, 2))
        fine = torch.stack(levels, 1).unflatten(0, titles.shape[:-1])
        words = ((fine @ self.level_query).softmax(-3) * fine).sum(-3)
        return fine, ((words @ self.word_query).softmax(-2) * words).sum(-2)

    def score(self, history: tuple[Tensor, ...], candidates: tuple[Tensor, ...]) -> Tensor:
        (history_fine, history_coarse), (fine, coarse) = history, candidates
        keys = functional.normalize(self.project(history_coarse), dim=-1)
        top, index = (functional.normalize(self.project(coarse), dim=-1) @ keys.mT).topk(
            self.selected
        )
        chosen = history_fine[torch.arange(len(index), device=index.device)[:, None, None], index]
        gate = (top * (top >= 0.2) / 150**0.5)[..., None, None, None]
        cube = (chosen @ fine[:, :, None].mT * gate).flatten(0, 1).transpose(1, 2)
        matched = self.convolve(cube).reshape(*index.shape[:2], -1)
        return self.predict(torch.cat([matched, coarse @ history_coarse.mT], -1))[..., 0]


class Nrms(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.title = nn.Sequential(
            nn.Embedding(VOCABULARY, WORD_SIZE), nn.Dropout(0.2),
            SelfAttention(WORD_SIZE), nn.Dropout(0.2), Pooling(400),
        )  # fmt: skip
        self.user = nn.Sequential(SelfAttention(400), Pooling(400))

    def encode(self, titles: Tensor) -> tuple[Tensor, ...]:
        return (self.title(titles),)

    def score(self, history: tuple[Tensor, ...], candidates: tuple[Tensor, ...]) -> Tensor:
        return (candidates[0] * self.user(history[0])[:, None]).sum(-1)


class Caum(Nrms):
    def __init__(self) -> None:
        super().__init__()
        self.local = nn.Linear(4 * 400, 400)
        self.merge = nn.Linear(2 * 400, 400)
        self.attend = SelfAttention(400)
        self.fuse = nn.Linear(2 * 400, 400)
        self.weigh = nn.Sequential(
            nn.Linear(800, 400), nn.Tanh(), nn.Linear(400, 256), nn.Tanh(), nn.Linear(256, 1)
        )

    def score(self, history: tuple[Tensor, ...], candidates: tuple[Tensor, ...]) -> Tensor:
        clicks, candidate = torch.broadcast_tensors(history[0][:, None], candidates[0][:, :, None])
        local = self.local(
            torch.cat([clicks.roll(1, 2), clicks, clicks.roll(-1, 2), candidate], -1)
        )
        overall = self.attend(self.merge(torch.cat([clicks, candidate], -1)))
        fused = self.fuse(torch.cat([local, overall], -1))
        user = (self.weigh(torch.cat([fused, candidate], -1)).softmax(-2) * fused).sum(-2)
        return (user * candidates[0]).sum(-1)


MODELS = {"sfi": Sfi, "fim": lambda: Sfi(selected=HISTORY), "caum": Caum, "nrms": Nrms}
