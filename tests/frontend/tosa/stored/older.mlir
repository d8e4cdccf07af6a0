// The spellings from before TOSA 1.0: attributes that are operands now, `value`, `min_fp` and `max_fp`,
// `quantization_info`, enumerations as strings, and operators that have gone.
module {
  func.func @forward(%x: tensor<1x2x2x1xf32>, %q: tensor<1x2xi8>)
      -> (tensor<1x2x2xf32>, tensor<1x2xi8>, tensor<2x3xi8>, tensor<1x1x3x1xf32>, tensor<1x2xi32>) {
    %taps = "tosa.const"() <{value = dense<[[[[2.0], [-1.0]]]]> : tensor<1x1x2x1xf32>}> : () -> tensor<1x1x2x1xf32>
    %bias = "tosa.const"() {value = dense<1.0> : tensor<1xf32>} : () -> tensor<1xf32>
    %0 = tosa.conv2d %x, %taps, %bias {dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 1>}
        : (tensor<1x2x2x1xf32>, tensor<1x1x2x1xf32>, tensor<1xf32>) -> tensor<1x2x2x1xf32>
    %1 = "tosa.reshape"(%0) <{new_shape = array<i64: 1, -1, 2>}> : (tensor<1x2x2x1xf32>) -> tensor<1x2x2xf32>
    %2 = tosa.clamp %1 {max_fp = 2.5 : f32, max_int = 2 : i64, min_fp = -1.5 : f32, min_int = -1 : i64}
        : (tensor<1x2x2xf32>) -> tensor<1x2x2xf32>

    %rows = "tosa.const"() <{value = dense<[[1, 2], [-3, 4]]> : tensor<2x2xi8>}>
        : () -> tensor<2x2x!quant.uniform<i8:f32, 0.5>>
    %offsets = "tosa.const"() <{value = dense<[100, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
    %3 = tosa.fully_connected %q, %rows, %offsets {quantization_info = #tosa.conv_quant<input_zp = -2, weight_zp = 0>}
        : (tensor<1x2xi8>, tensor<2x2x!quant.uniform<i8:f32, 0.5>>, tensor<2xi32>) -> tensor<1x2xi32>
    %4 = tosa.rescale %3 {double_round = true, input_zp = 0 : i32, multiplier = array<i32: 1073741824>,
                          output_zp = 3 : i32, per_channel = false, scale32 = true, shift = array<i8: 32>}
        : (tensor<1x2xi32>) -> tensor<1x2xi8>
    %5 = tosa.clamp %4 {max_fp = 0.0 : f32, max_int = 2147483647 : i64, min_fp = 0.0 : f32, min_int = 5 : i64}
        : (tensor<1x2xi8>) -> tensor<1x2xi8>

    %order = "tosa.const"() <{value = dense<[1, 0]> : tensor<2xi32>}> : () -> tensor<2xi32>
    %amounts = "tosa.const"() <{value = dense<[[0, 0], [1, 0]]> : tensor<2x2xi64>}> : () -> tensor<2x2xi64>
    %6 = tosa.transpose %q, %order : (tensor<1x2xi8>, tensor<2xi32>) -> tensor<2x1xi8>
    %7 = tosa.tile %6 {multiples = array<i64: 1, 2>} : (tensor<2x1xi8>) -> tensor<2x2xi8>
    %8 = tosa.pad %7, %amounts {quantization_info = #tosa.pad_quant<input_zp = -2>}
        : (tensor<2x2xi8>, tensor<2x2xi64>) -> tensor<2x3xi8>

    %9 = tosa.slice %x {size = array<i64: 1, 1, -1, 1>, start = array<i64: 0, 1, 0, 0>}
        : (tensor<1x2x2x1xf32>) -> tensor<1x1x2x1xf32>
    %10 = tosa.resize %9 {border = array<i64: 0, 0>, mode = "BILINEAR", offset = array<i64: 0, 0>, scale = array<i64: 1, 1, 2, 1>}
        : (tensor<1x1x2x1xf32>) -> tensor<1x1x3x1xf32>

    %11 = tosa.mul %3, %3 {shift = 4 : i8} : (tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<1x2xi32>
    return %2, %5, %8, %10, %11 : tensor<1x2x2xf32>, tensor<1x2xi8>, tensor<2x3xi8>, tensor<1x1x3x1xf32>, tensor<1x2xi32>
  }
}
