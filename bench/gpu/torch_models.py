"""GPT-2 and BERT in PyTorch, with the layers and sizes of the graphs that Weft is timed on."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def attend(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Causal unless there is a mask."""
        q, k, v = self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None)
        return self.merge(mixed.transpose(1, 2).flatten(2))

    def feed(self, x: Tensor, approximation: str) -> Tensor:
        return self.narrow(functional.gelu(self.widen(x), approximate=approximation))


class Gpt2(nn.Module):
    def __init__(self, length: int, layers: int, heads: int, width: int, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.blocks = nn.ModuleList(Block(heads, width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.words(tokens) + self.places
        for block in self.blocks:
            x = x + block.attend(block.first_norm(x), None)
            x = x + block.feed(block.second_norm(x), "tanh")
        return functional.linear(self.norm(x), self.words.weight).float()


class Bert(nn.Module):
    def __init__(self, length: int, layers: int, heads: int, width: int, vocabulary: int) -> None:
        super().__init__()
        self.words, self.segments = nn.Embedding(vocabulary, width), nn.Embedding(2, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.blocks = nn.ModuleList(Block(heads, width) for _ in range(layers))
        self.norm, self.pool = nn.LayerNorm(width), nn.Linear(width, width)

    def forward(self, tokens: Tensor, segments: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = self.norm(self.words(tokens) + self.segments(segments) + self.places)
        for block in self.blocks:
            x = block.first_norm(x + block.attend(x, mask[:, None, None] > 0))
            x = block.second_norm(x + block.feed(x, "none"))
        return x, self.pool(x[:, 0]).tanh()


def transformer(family: str, sizes: list[int], device: str) -> tuple[nn.Module, list[Tensor]]:
    """The model, with random weights, and its inputs."""
    batch, length, *_ = sizes
    with torch.device(device):
        tokens = torch.randint(8, (batch, length))
        if family == "gpt2":
            return Gpt2(*sizes[1:]), [tokens]
        return Bert(*sizes[1:]), [tokens, tokens % 2, tokens]
