"""StableHLO for each family of GPU kernels, written as a framework would export it."""

Shape = tuple[int, ...]

LOWEST = "0xFF800000"


def tensor(shape: Shape, element: str = "f32") -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def function(arguments: dict[str, str], result: str, *body: str) -> str:
    """The body ends by defining %result."""
    signature = ", ".join(f"%{name}: {kind}" for name, kind in arguments.items())
    lines = "".join(f"  {line}\n" for line in [*body, f"return %result : {result}"])
    return f"func.func @main({signature}) -> {result} {{\n{lines}}}\n"


def along_rows(name: str, source: str, shape: Shape, combine: str, start: str) -> list[str]:
    """Reduces the last dimension of `source`, and broadcasts that back as `name`."""
    whole, rows, kept = tensor(shape), tensor(shape[:-1]), list(range(len(shape) - 1))
    return [
        f"{name}_start = stablehlo.constant dense<{start}> : tensor<f32>",
        f"{name}_rows = stablehlo.reduce({source} init: {name}_start) applies stablehlo.{combine}"
        f" across dimensions = [{len(kept)}] : ({whole}, tensor<f32>) -> {rows}",
        f"{name} = stablehlo.broadcast_in_dim {name}_rows, dims = {kept} : ({rows}) -> {whole}",
    ]


def softmax_lines(name: str, source: str, shape: Shape) -> list[str]:
    whole = tensor(shape)
    return [
        *along_rows("%peak", source, shape, "maximum", LOWEST),
        f"%shifted = stablehlo.subtract {source}, %peak : {whole}",
        f"%powers = stablehlo.exponential %shifted : {whole}",
        *along_rows("%total", "%powers", shape, "add", "0.0"),
        f"{name} = stablehlo.divide %powers, %total : {whole}",
    ]


def matmul(m: int, n: int, k: int, layout: str = "nn") -> str:
    """All in bf16. `layout` has a letter for each operand, which is t if it is transposed."""
    left, right = int(layout[0] == "n"), int(layout[1] == "t")
    a, b = tensor((m, k) if left else (k, m), "bf16"), tensor((n, k) if right else (k, n), "bf16")
    c = tensor((m, n), "bf16")
    product = f"stablehlo.dot_general %a, %b, contracting_dims = [{left}] x [{right}]"
    return function({"a": a, "b": b}, c, f"%result = {product} : ({a}, {b}) -> {c}")


def attention(
    heads: int, queries: int, keys: int, width: int, causal: int = 0, gain: float = 1
) -> str:
    q, kv = tensor((heads, queries, width), "bf16"), tensor((heads, keys, width), "bf16")
    square = (heads, queries, keys)
    scores, weights = tensor(square), tensor(square, "bf16")
    positions, truths = tensor(square, "i32"), tensor(square, "i1")
    product = "stablehlo.dot_general {}, batching_dims = [0] x [0], contracting_dims = [2] x [{}]"
    mask = [
        f"%query = stablehlo.iota dim = 1 : {positions}",
        f"%key = stablehlo.iota dim = 2 : {positions}",
        f"%seen = stablehlo.compare GE, %query, %key : ({positions}, {positions}) -> {truths}",
        f"%hidden = stablehlo.constant dense<{LOWEST}> : {scores}",
        f"%masked = stablehlo.select %seen, %scores, %hidden : {truths}, {scores}",
    ]
    return function(
        {"q": q, "k": kv, "v": kv},
        q,
        f"%products = {product.format('%q, %k', 2)} : ({q}, {kv}) -> {scores}",
        f"%scale = stablehlo.constant dense<{gain * width**-0.5:.9e}> : {scores}",
        f"%scores = stablehlo.multiply %products, %scale : {scores}",
        *(mask if causal else []),
        *softmax_lines("%wide", "%masked" if causal else "%scores", square),
        f"%weights = stablehlo.convert %wide : ({scores}) -> {weights}",
        f"%result = {product.format('%weights, %v', 1)} : ({weights}, {kv}) -> {q}",
    )


def convolution(batch: int, side: int, channels: int) -> str:
    """3x3 with padding, channels last, in bf16."""
    image = tensor((batch, side, side, channels), "bf16")
    filters = tensor((3, 3, channels, channels), "bf16")
    return function(
        {"x": image, "w": filters},
        image,
        "%result = stablehlo.convolution(%x, %w)"
        " dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]}"
        " {batch_group_count = 1 : i64, feature_group_count = 1 : i64}"
        f" : ({image}, {filters}) -> {image}",
    )


def softmax(rows: int, columns: int) -> str:
    whole = tensor((rows, columns))
    return function({"x": whole}, whole, *softmax_lines("%result", "%x", (rows, columns)))


def layer_norm(rows: int, columns: int) -> str:
    shape = (rows, columns)
    whole, row = tensor(shape), tensor((columns,))
    return function(
        {"x": whole, "scale": row, "shift": row},
        whole,
        f"%count = stablehlo.constant dense<{columns}.0> : {whole}",
        f"%epsilon = stablehlo.constant dense<1.0e-5> : {whole}",
        *along_rows("%sum", "%x", shape, "add", "0.0"),
        f"%mean = stablehlo.divide %sum, %count : {whole}",
        f"%centred = stablehlo.subtract %x, %mean : {whole}",
        f"%squares = stablehlo.multiply %centred, %centred : {whole}",
        *along_rows("%energy", "%squares", shape, "add", "0.0"),
        f"%variance = stablehlo.divide %energy, %count : {whole}",
        f"%safe = stablehlo.add %variance, %epsilon : {whole}",
        f"%factor = stablehlo.rsqrt %safe : {whole}",
        f"%normal = stablehlo.multiply %centred, %factor : {whole}",
        f"%scales = stablehlo.broadcast_in_dim %scale, dims = [1] : ({row}) -> {whole}",
        f"%shifts = stablehlo.broadcast_in_dim %shift, dims = [1] : ({row}) -> {whole}",
        f"%scaled = stablehlo.multiply %normal, %scales : {whole}",
        f"%result = stablehlo.add %scaled, %shifts : {whole}",
    )


def transpose(rows: int, columns: int) -> str:
    """x plus its transpose. A lone transpose would become a layout, and its kernel a copy."""
    whole = tensor((rows, columns))
    return function(
        {"x": whole},
        whole,
        f"%turned = stablehlo.transpose %x, dims = [1, 0] : ({whole}) -> {whole}",
        f"%result = stablehlo.add %x, %turned : {whole}",
    )
