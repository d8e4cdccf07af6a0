"""Converts models with TensorFlow.

    export.py small FOLDER    the files of stored/
    export.py large FOLDER    MobileNetV2 and the other networks of `./dev check tflite`

Every model takes normal noise for a float input, and 0, 1 or 2 for an integer one.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return tf.constant(RANDOM.normal(0, 0.3, shape), tf.float32)


def floats(*shape):
    return tf.TensorSpec(shape, tf.float32)


def integers(*shape):
    return tf.TensorSpec(shape, tf.int32)


def traced(function, **inputs):
    def converter():
        module = tf.Module()
        concrete = tf.function(function, autograph=False).get_concrete_function(
            *(tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in inputs.items())
        )
        return tf.lite.TFLiteConverter.from_concrete_functions([concrete], module)

    return converter, list(inputs.items())


def exported(build, *shape):
    def converter():
        model = build()
        if isinstance(model, tf_keras.Model):
            serve = tf.function(lambda x: {"y": model(x)}).get_concrete_function(
                tf.TensorSpec(shape, name="x")
            )
            tf.saved_model.save(model, folder.name, serve)
        else:
            model(np.zeros([dim or 1 for dim in shape], np.float32))
            model.export(folder.name, input_signature=[tf.TensorSpec(shape, name="x")], verbose=False)
        return tf.lite.TFLiteConverter.from_saved_model(folder.name)

    folder = tempfile.TemporaryDirectory()
    return converter, [("x", floats(*shape))]


def arithmetic(x, y):
    return {
        "abs": tf.abs(x),
        "add": tf.nn.relu(x + y),
        "exp": tf.exp(x),
        "gelu": tf.nn.gelu(x),
        "greater": x > y,
        "hard_swish": x * tf.nn.relu6(x + 3) * (1 / 6),
        "leaky_relu": tf.nn.leaky_relu(x, 0.3),
        "logistic": tf.sigmoid(x),
        "maximum": tf.maximum(x, y),
        "minimum": tf.minimum(x, y),
        "mul": tf.nn.relu6(x * y),
        "relu": tf.nn.relu(x),
        "relu6": tf.nn.relu6(x),
        "relu_n1_to_1": tf.maximum(tf.minimum(x, 1.0), -1.0),
        "rsqrt": tf.math.rsqrt(tf.abs(x) + 0.5),
        "squared_difference": tf.math.squared_difference(x, y),
        "sub": x - y,
        "tanh": tf.tanh(x),
    }


def mathematics(x, y, i):
    signed = tf.cast(x * 9, tf.int32)
    divisor = 4 * i - 3
    return {
        "add_n": tf.add_n([x, tf.sin(x), tf.cos(x)]),
        "atan2": tf.atan2(tf.floor(x), tf.floor(x * y)),
        "bits": tf.bitwise.right_shift(tf.bitwise.bitwise_xor(tf.bitcast(x, tf.int32), i), i),
        "bucketize": tf.raw_ops.Bucketize(input=tf.round(x), boundaries=[-1.0, 0.0, 0.5]),
        "comparisons": tf.stack([signed < i, signed <= i, signed >= i, tf.equal(signed, i), signed != i]),
        "div": x / y,
        "elu": tf.nn.elu(x),
        "floored": tf.stack([x // y, x % y]),
        "floored_integers": tf.stack([signed // divisor, signed % divisor]),
        "gelu_by_tanh": tf.nn.gelu(x, approximate=True),
        "logic": tf.stack([(x > 0) & (y > 0), (x > 0) | (y > 0), ~tf.cast(i, tf.bool)]),
        "powers": tf.stack([tf.abs(x) ** y, tf.sqrt(tf.abs(x)), tf.square(x), tf.math.log(tf.abs(x))]),
        "select": tf.compat.v1.where(x[:, 0] > 0, x, -x),
        "select_v2": tf.where(y > 0, x, 2.0),
        "whole": tf.stack([tf.floor(x), tf.math.ceil(x), tf.round(tf.round(2 * x) / 2), tf.sign(x)]),
    }


def layers(x):
    resize = tf.compat.v1.image
    rows = tf.reshape(x, [2, 14, 12])
    return {
        "conv_same": tf.nn.relu6(tf.nn.conv2d(x, weights(3, 2, 4, 5), [1, 2, 3, 1], "SAME") + weights(5)),
        "conv_dilated": tf.nn.conv2d(x, weights(2, 3, 4, 3), 1, "VALID", dilations=[1, 3, 2, 1]),
        "depthwise": tf.nn.relu(tf.nn.depthwise_conv2d(x, weights(3, 3, 4, 2), [1, 2, 2, 1], "SAME") + 0.1),
        "transposed": tf.nn.conv2d_transpose(x, weights(3, 4, 3, 4), [2, 13, 18, 3], [1, 2, 3, 1], "SAME")
        + weights(3),
        "transposed_valid": tf.nn.conv2d_transpose(x, weights(2, 3, 2, 4), [2, 15, 13, 2], 2, "VALID"),
        "average": tf.nn.avg_pool2d(x, [3, 2], [2, 1], "SAME"),
        "average_of_four": tf.nn.avg_pool2d(x, 2, 2, "VALID"),
        "max_pool": tf.nn.relu(tf.nn.max_pool2d(x, [2, 3], [1, 2], "SAME")),
        "dense": tf.nn.relu(tf.reshape(x, [28, 12]) @ weights(12, 7) + weights(7)),
        "products": tf.matmul(rows, rows, adjoint_b=True),
        "softmax": tf.nn.softmax(x),
        "log_softmax": tf.nn.log_softmax(x),
        "unit": tf.math.l2_normalize(x, -1),
        "mean": tf.reduce_mean(x, [1, 2]),
        "sum": tf.reduce_sum(x, -1, keepdims=True),
        "extremes": tf.reduce_max(x, [0, 2]) - tf.reduce_min(x, [0, 2]),
        "bilinear": tf.image.resize(x, [9, 4]),
        "bilinear_corners": resize.resize_bilinear(x, [10, 11], align_corners=True),
        "bilinear_plain": resize.resize_bilinear(x, [5, 13]),
        "nearest": tf.image.resize(x, [21, 4], "nearest"),
        "nearest_corners": resize.resize_nearest_neighbor(x, [13, 11], align_corners=True),
        "nearest_plain": resize.resize_nearest_neighbor(x, [41, 15]),
    }


def rare_layers(x, signal):
    volume = tf.reshape(x, [1, 2, 7, 6, 4])
    spectrum = tf.signal.rfft2d(x[..., 0], [8, 4])
    return {
        "conv_3d": tf.nn.conv3d(volume, weights(2, 3, 2, 4, 2), [1, 1, 2, 3, 1], "SAME"),
        "conv_3d_transposed": tf.nn.conv3d_transpose(
            volume, weights(2, 3, 2, 2, 4), [1, 2, 14, 18, 2], [1, 1, 2, 3, 1], "SAME"
        ),
        "grouped": tf.nn.conv2d(x, weights(2, 2, 2, 6), 1, "SAME"),
        "spectrogram": tf.abs(tf.signal.stft(signal, 12, 5, 16)),
        "spectrum": tf.math.real(spectrum) + 2 * tf.math.imag(spectrum),
    }


def movement(x, i):
    return {
        "batch_to_space": tf.batch_to_space(x, [2, 1], [[1, 0], [0, 2]]),
        "concatenation": tf.concat([x, 2 * x[:, :1]], -3),
        "depth_to_space": tf.nn.depth_to_space(x, 2),
        "ellipsis": x[1, ..., None, -2],
        "gather": tf.gather(x, i, axis=2),
        "gather_batched": tf.gather(x, i, axis=2, batch_dims=1),
        "gather_nd": tf.gather_nd(x, i % 2),
        "pack": tf.stack(tf.unstack(x, axis=1)[::-1], -1),
        "pad": tf.pad(x, [[0, 0], [1, 2], [0, 1], [2, 0]]),
        "pad_with_value": tf.pad(x, [[0, 1], [0, 0], [2, 1], [0, 0]], constant_values=1.5),
        "reflect": tf.pad(x, [[0, 0], [2, 1], [0, 3], [0, 0]], "REFLECT"),
        "reverse": tf.reverse(x, [2]),
        "slice": tf.slice(x, [0, 1, 2, 0], [-1, 2, -1, 3]),
        "space_to_batch": tf.space_to_batch(x, [3, 2], [[1, 1], [0, 2]]),
        "space_to_depth": tf.nn.space_to_depth(x, 2),
        "split": tf.split(x, 3, 2)[1],
        "split_v": tf.split(x, [1, -1, 2], 2)[1],
        "strided": x[::-1, -3:, 4:0:-2, 1:100:2],
        "symmetric": tf.pad(x, [[1, 0], [2, 4], [0, 0], [0, 0]], "SYMMETRIC"),
        "transpose": tf.transpose(x, [3, 0, 2, 1]),
    }


def selection(x, i):
    values, positions = tf.math.top_k(x, 3)
    distinct, numbers = tf.unique(i)
    corners = tf.abs(x[:, :2])
    boxes = tf.concat([corners, corners + 2], 1)
    suppress = {"boxes": boxes, "scores": x[:, 3], "max_output_size": 5, "iou_threshold": 0.4}
    suppress |= {"score_threshold": -1.0, "pad_to_max_output_size": True}
    kept, count = tf.raw_ops.NonMaxSuppressionV4(**suppress)
    _, scores, _ = tf.raw_ops.NonMaxSuppressionV5(**suppress, soft_nms_sigma=0.0)
    return {
        "all_and_any": tf.stack([tf.reduce_all(x > -1, 1), tf.reduce_any(x > 1, 1)]),
        "arg_max": tf.argmax(tf.round(x), 1),
        "arg_min": tf.argmin(x, 0, tf.int32),
        "count": count,
        "cumsum": tf.cumsum(x, 1, exclusive=True, reverse=True) + tf.cumsum(x, 0),
        "diagonal": tf.linalg.diag(x),
        "distinct": distinct,
        "kept": kept,
        "kept_scores": scores,
        "numbers": numbers,
        "one_hot": tf.one_hot(i - 1, 3, 2.0, -1.0, axis=0),
        "product": tf.reduce_prod(x, 1),
        "reverse_sequence": tf.reverse_sequence(x, i + 2, 1, 0),
        "scatter": tf.scatter_nd(i[:, None], x, [3, 4]),
        "segment_sum": tf.math.segment_sum(x, tf.cumsum(i // 2 * tf.constant([0, 1, 1, 1, 1, 1]))),
        "segments": tf.stack(
            [
                getattr(tf.math, f"unsorted_segment_{how}")(x, i - 1, 3)
                for how in ["max", "min", "prod", "sum"]
            ]
        ),
        "set_diagonal": tf.linalg.set_diag(x, x[0]),
        "sparse": tf.raw_ops.SparseToDense(
            sparse_indices=tf.cumsum(i + 1), output_shape=[20], sparse_values=x[:, 0], default_value=7.0
        ),
        "top_positions": positions,
        "top_values": values,
        "where": tf.where(x > 0.5),
    }


def shapes(x, i):
    batch, length = tf.shape(x)[0], tf.shape(x)[1]
    return {
        "broadcast": tf.broadcast_to(x[:, :1], tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1, 1])),
        "convolved": tf.nn.conv1d(x, weights(3, 4, 2), 2, "SAME"),
        "filled": tf.fill([batch, length // 2], x[0, 0, 0]),
        "merged": tf.reshape(x, [batch * length, 4]) @ weights(4, 3),
        "range": tf.range(1, length + 3, 2),
        "squeezed": tf.squeeze(x[:, :, 1:2], 2),
        "tiled": tf.tile(x, [1, 2, batch]),
        "window": x[:, i[0] : i[0] + i[1] + 1],
        "zeros": tf.zeros_like(x),
    }


def control(x, i):
    matrix = weights(4, 4)
    turns, grown = tf.while_loop(
        lambda _, y: tf.reduce_sum(tf.abs(y)) < 100, lambda n, y: (n + 1, y * 1.5), (0, x)
    )
    _, repeated = tf.while_loop(lambda n, _: n < i[0] + 2, lambda n, y: (n + 1, tf.tanh(y @ matrix)), (0, x))
    return {
        "either": tf.cond(x[0, 0] > 0, lambda: x @ matrix, lambda: tf.exp(x)),
        "grown": grown,
        "other": tf.cond(x[0, 0] <= 0, lambda: tf.nn.softmax(x), lambda: tf.sin(x)),
        "repeated": repeated,
        "scanned": tf.scan(lambda total, row: 0.5 * total + row, x),
        "turns": turns,
    }


def classifier():
    return keras.Sequential(
        [
            keras.layers.Conv2D(8, 3, 2, "same", activation="relu6", bias_initializer="random_normal"),
            keras.layers.DepthwiseConv2D(3, padding="same", activation="relu"),
            keras.layers.AveragePooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(32, bias_initializer="random_normal"),
        ]
    )


def recurrent(library, cells, *kinds, **settings):
    stack = [getattr(library.layers, kind)(cells, return_sequences=True, **settings) for kind in kinds]
    return lambda: library.Sequential([*stack, library.layers.Dense(cells)])


def mobilenet():
    """Its batch norms have settled, or else its output would not depend on the image."""
    model = keras.applications.MobileNetV2(weights=None, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(weights(*layer.beta.shape))
    model(RANDOM.standard_normal((4, 224, 224, 3), np.float32), training=True)
    return model


def encoder(tokens, width, blocks):
    x = y = keras.Input((tokens, width))
    for _ in range(blocks):
        y = keras.layers.LayerNormalization()(y + keras.layers.MultiHeadAttention(4, width // 4)(y, y))
        y = keras.layers.LayerNormalization()(
            y + keras.layers.Dense(width)(keras.layers.Dense(2 * width, "gelu")(y))
        )
    return keras.Model(x, y)


def convert(model, form):
    make_converter, inputs = model
    converter = make_converter()

    def draw(spec):
        shape = [dim or 1 for dim in spec.shape]
        values = RANDOM.standard_normal(shape) if spec.dtype.is_floating else RANDOM.integers(3, size=shape)
        return values.astype(spec.dtype.as_numpy_dtype)

    if form != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form in ["int8", "uint8", "16x8"]:
        converter.representative_dataset = lambda: (
            {name: draw(spec) for name, spec in inputs} for _ in range(8)
        )
    if form == "uint8":
        converter.inference_input_type = converter.inference_output_type = tf.uint8
    if form == "16x8":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    if form == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if form == "flex":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    if form == "outside":
        converter.optimizations = []
        converter._experimental_use_buffer_offset = True
    converter.exclude_conversion_metadata = True
    return converter.convert()


def small_models():
    image = floats(2, 7, 6, 4)
    return {
        "arithmetic": (traced(arithmetic, x=floats(6, 5), y=floats(5)), "float int8"),
        "attention": (exported(lambda: encoder(5, 8, 1), None, 5, 8), "float"),
        "classifier": (exported(classifier, None, 12, 12, 3), "float int8 uint8 16x8 f16 hybrid outside"),
        "control": (traced(control, x=floats(3, 4), i=integers(1)), "float"),
        "counter": (exported(recurrent(keras, 3, "SimpleRNN", stateful=True), 1, 2, 3), "float"),
        "fused_lstm": (exported(recurrent(tf_keras, 8, "LSTM"), 2, 6, 5), "float int8"),
        "lacking": (traced(lambda x: tf.math.erf(x) + tf.linalg.det(x), x=floats(2, 2)), "flex"),
        "layers": (traced(layers, x=image), "float int8"),
        "local": (traced(lambda x: tf.nn.lrn(x, 1, 2.0, 0.3, 0.7), x=image), "float"),
        "looped_lstm": (exported(recurrent(keras, 4, "LSTM", "GRU"), 2, 5, 3), "float"),
        "mathematics": (traced(mathematics, x=floats(6, 5), y=floats(5), i=integers(6, 5)), "float"),
        "movement": (traced(movement, x=floats(2, 4, 6, 4), i=integers(2, 2)), "float int8"),
        "rare_layers": (traced(rare_layers, x=image, signal=floats(40)), "float"),
        "selection": (traced(selection, x=floats(6, 4), i=integers(6)), "float"),
        "shapes": (traced(shapes, x=floats(None, None, 4), i=integers(2)), "float"),
    }


def large_models():
    return {
        "encoder": (exported(lambda: encoder(32, 64, 2), None, 32, 64), "float int8"),
        "lstm": (exported(recurrent(tf_keras, 512, "LSTM", "LSTM"), 1, 64, 512), "float int8 hybrid"),
        "lstm_keras3": (exported(recurrent(keras, 512, "LSTM", "LSTM"), 1, 64, 512), "float"),
        "mobilenetv2": (exported(mobilenet, 1, 224, 224, 3), "float int8"),
    }


def main(size, folder):
    """Converts those of the models that the folder lacks."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, (model, forms) in {"small": small_models, "large": large_models}[size]().items():
        for form in forms.split():
            path = Path(folder, f"{name}.tflite" if form == "float" else f"{name}.{form}.tflite")
            if not path.exists():
                RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state
                keras.utils.set_random_seed(0)
                tf_keras.utils.set_random_seed(0)
                path.write_bytes(convert(model, form))


if __name__ == "__main__":
    main(*sys.argv[1:])
