"""SFI and CAUM as their papers write them: padded tensors, native convolutions, no rearranging.

These are the oracles of the fast layers. They read a ranker's
weights, and none of its code. Articles are `[..., 20]` word ids; histories are newest first.
"""

import tensorflow as tf

from models.packing import PLACEHOLDER
from models.settings import HISTORY_LENGTH


def softmax(logits, mask):
    return tf.nn.softmax(tf.where(mask, logits, -1e30)) * tf.cast(mask, tf.float32)


def embed(layer, ids):
    vectors = tf.gather(layer.table.value, ids)
    vectors = tf.where(ids[..., None] == PLACEHOLDER, layer.placeholder.value, vectors)
    return tf.where(ids[..., None] > 0, vectors, 0.0)


def sfi_articles(ranker, features):
    """Equations 1 to 3: `fine` `[articles, 20, levels, size]` and `coarse` `[articles, size]`."""
    encoder, mask = ranker.encoder, features["title"] > 0
    level, levels = embed(ranker.words, features["title"]), []
    for depth, (layer, norm) in enumerate(zip(encoder.convolutions, encoder.normalisations)):  # noqa: B905
        level = tf.nn.conv1d(level, layer.kernel.value, 1, "SAME", dilations=depth + 1)
        level += layer.offset.value
        mean, variance = tf.nn.moments(level, [2], keepdims=True)
        level = (level - mean) / tf.sqrt(variance + 1e-5) * norm.gain.value + norm.offset.value
        level = tf.where(mask[..., None], tf.nn.relu(level), 0.0)
        levels.append(level)
    fine = tf.stack(levels, axis=2)
    level_query, word_query = tf.unstack(encoder.queries.value, axis=1)
    level_weights = tf.nn.softmax(tf.einsum("awls,s->awl", fine, level_query))
    words = tf.einsum("awl,awls->aws", level_weights, fine)
    word_weights = softmax(tf.einsum("aws,s->aw", words, word_query), mask)
    return {"fine": fine, "coarse": tf.einsum("aw,aws->as", word_weights, words)}


def sfi_selection(selector, history, mask, candidates):
    """Equations 4 to 9: one-hot choices `[readers, candidates, selected, clicks]`, and gates."""
    if selector.projection:
        history, candidates = (
            each @ selector.kernel.value + selector.offset.value for each in (history, candidates)
        )
    cosines = tf.einsum(
        "rcs,rhs->rch", tf.nn.l2_normalize(candidates, -1), tf.nn.l2_normalize(history, -1)
    )
    order = tf.argsort(tf.where(mask[:, None], -cosines, 9.0), stable=True)
    choices = tf.one_hot(order[..., : selector.selected], HISTORY_LENGTH)
    choices *= tf.cast(mask, tf.float32)[:, None, None]
    if not selector.gate:
        return choices, tf.reduce_sum(choices, axis=3)
    best = tf.einsum("rckh,rch->rck", choices, cosines)
    return choices, tf.where(best < selector.threshold, 0.0, best)


def max_pool(cube):
    """3x3x3, keeping partial windows. The gradient of `max_pool3d` counts a tie many times."""
    cube = tf.pad(cube, [(0, 0), *((0, -length % 3) for length in cube.shape[1:4]), (0, 0)])
    planes = tf.nn.max_pool2d(tf.reshape(cube, [-1, *cube.shape[2:]]), 3, 3, "VALID")
    return tf.reduce_max(tf.reshape(planes, [-1, cube.shape[1] // 3, 3, *planes.shape[1:]]), axis=2)


def sfi_scores(ranker, history, mask, candidates):
    """Equations 12 to 14, for all 50 places of a history. A ranker with no selector is FIM."""
    if hasattr(ranker, "selector"):
        choices, gates = sfi_selection(
            ranker.selector, history["coarse"], mask, candidates["coarse"]
        )
        clicks = tf.einsum("rckh,rhils->rckils", choices, history["fine"])
        clicks *= gates[..., None, None, None]
        cube = tf.einsum("rckils,rcjls->rckijl", clicks, candidates["fine"])
    else:
        clicks = tf.where(mask[..., None, None, None], history["fine"], 0.0)
        clicks = clicks[:, : ranker.settings.selected]
        cube = tf.einsum("rkils,rcjls->rckijl", clicks, candidates["fine"])
    pairs = tf.shape(cube)[:2]
    cube = tf.reshape(cube, [-1, *cube.shape[2:]]) / history["fine"].shape[-1] ** 0.5

    layer, predictor = ranker.interactor, ranker.predictor
    for kernel, bias in (
        (layer.first_kernel, layer.first_bias),
        (layer.second_kernel, layer.second_bias),
    ):
        cube = tf.nn.relu(tf.nn.conv3d(cube, kernel.value, [1] * 5, "SAME") + bias.value)
        cube = max_pool(cube)
    fine = tf.reshape(cube, [pairs[0], pairs[1], layer.features])
    scores = tf.einsum("rcf,f->rc", fine, predictor.fine_kernel.value)
    if predictor.coarse_signals:
        coarse = tf.einsum("rcs,rhs->rch", candidates["coarse"], history["coarse"])
        weights = predictor.coarse_kernel.value * predictor.coarse_scale
        scores += tf.einsum("rch,h->rc", tf.where(mask[:, None], coarse, 0.0), weights)
    return scores


def by_head(layer, vectors, kernel):
    projected = tf.tensordot(vectors, kernel.value, 1)
    return tf.stack(tf.split(projected, layer.heads, axis=-1), axis=-2)


def attentive(view, items, mask):
    """Multi-head self-attention, then additive pooling, over `[articles, items, size]`."""
    layer, pooling = view.attention, view.pooling
    queries, keys, values = (
        by_head(layer, items, kernel)
        for kernel in (layer.query_kernel, layer.key_kernel, layer.value_kernel)
    )
    logits = tf.einsum("aihs,ajhs->ahij", queries, keys) / layer.head_size**0.5
    mixed = tf.einsum("ahij,ajhs->aihs", softmax(logits, mask[:, None, None]), values)
    mixed = tf.concat(tf.unstack(mixed, axis=2), axis=-1)
    hidden = tf.tanh(tf.tensordot(mixed, pooling.kernel.value, 1) + pooling.offset.value)
    weights = softmax(tf.tensordot(hidden, pooling.query.value, 1)[..., 0], mask)
    return tf.einsum("ai,ais->as", weights, mixed)


def caum_articles(ranker, features):
    ids, entities, category = (features[name] for name in ("title", "entities", "category"))
    title = attentive(ranker.title_view, embed(ranker.words, ids), ids > 0)
    mentioned = attentive(ranker.entity_view.attention, entities, tf.reduce_any(entities != 0, 2))
    topic = tf.gather(ranker.category_view.table.value, category)
    topic = tf.where(category[:, None] > 0, topic, 0.0)
    return {"vector": title + mentioned @ ranker.entity_view.kernel.value + topic}


def candi_self_attention(layer, clicks, mask, candidates):
    """Equations 1 to 3: `[readers, candidates, clicks, size]`."""
    keys = by_head(layer, clicks, layer.key_kernel)
    logits = tf.einsum("rihs,rjhs->rhij", by_head(layer, clicks, layer.query_kernel), keys)[:, None]
    logits += 0 * candidates[:, :, :1, None, None]
    if layer.candidate_aware:
        queries = by_head(layer, candidates, layer.candidate_kernel)
        logits += tf.einsum("rchs,rjhs->rchj", queries, keys)[:, :, :, None]
    weights = softmax(logits / layer.head_size**0.5, mask[:, None, None, None])
    mixed = tf.einsum("rchij,rjhs->rcihs", weights, by_head(layer, clicks, layer.value_kernel))
    return tf.concat(tf.unstack(mixed, axis=3), axis=-1)


def caum_scores(ranker, history, mask, candidates):
    candidate = candidates["vector"]
    clicks = tf.where(mask[..., None], history["vector"], 0.0)
    context = candi_self_attention(ranker.user.self_attention, clicks, mask, candidate)

    def dense(parts, kernels, aware=False):
        """One layer over `parts` side by side, and the candidate if the layer is aware of it."""
        if aware:
            parts, kernels = [*parts, candidate[:, :, None]], [*kernels, aware.candidate_kernel]
        joined = tf.concat([part + 0 * context[..., :1] for part in parts], axis=-1)
        return tf.tensordot(joined, tf.concat([kernel.value for kernel in kernels], 0), 1)

    cnn, pooling = ranker.user.cnn, ranker.user.pooling
    padded = tf.pad(clicks, [(0, 0), (1, 1), (0, 0)])[:, None]
    window = [padded[:, :, :-2], padded[:, :, 1:-1], padded[:, :, 2:]]
    local = dense(window, [cnn.click_kernel], cnn.candidate_aware and cnn)
    fused = dense([local, context], [pooling.local_kernel, pooling.context_kernel])
    hidden = dense([fused], [pooling.first_kernel], pooling.candidate_aware and pooling)
    hidden = dense([tf.tanh(hidden + pooling.first_bias.value)], [pooling.second_kernel])
    logits = dense([tf.tanh(hidden + pooling.second_bias.value)], [pooling.query])[..., 0]
    user = tf.einsum("rch,rchs->rcs", softmax(logits, mask[:, None]), fused)
    return tf.reduce_sum(user * candidate, axis=-1)


STEPS = {
    "sfi": (sfi_articles, sfi_scores),
    "recent": (sfi_articles, sfi_scores),
    "fim": (sfi_articles, sfi_scores),
    "caum": (caum_articles, caum_scores),
}


def look_up(table, rows):
    return {name: tf.gather(values, tf.maximum(rows, 0)) for name, values in table.items()}


def scores(name, ranker, features, history, candidates):
    """`history` `[readers, 50]`, padded with -1, and `candidates` are rows of `features`."""
    encode, score = STEPS[name]
    table = encode(ranker, features)
    return score(ranker, look_up(table, history), history >= 0, look_up(table, candidates))
