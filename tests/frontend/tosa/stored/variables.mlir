// Adds n, n - 1, ... 1 to a total that starts at 100, and counts the runs in which n is more than 1.
tosa.variable @total = dense<100> : tensor<i32>
tosa.variable @large : tensor<i32>

func.func @main(%start: tensor<i32>) -> tensor<i32> {
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %is_large = tosa.greater %start, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
  tosa.cond_if %is_large : tensor<i1> {
    %0 = tosa.variable_read @large : tensor<i32>
    %1 = tosa.add %0, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @large, %1 : tensor<i32>
    tosa.yield
  } else {
    tosa.yield
  }
  %end = tosa.while_loop (%n = %start) : (tensor<i32>) -> tensor<i32> {
    %0 = tosa.greater_equal %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %0 : tensor<i1>
  } do {
  ^bb0(%n: tensor<i32>):
    %0 = tosa.variable_read @total : tensor<i32>
    %1 = tosa.add %0, %n : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.variable_write @total, %1 : tensor<i32>
    %2 = tosa.sub %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %2 : tensor<i32>
  }
  %total = tosa.variable_read @total : tensor<i32>
  return %total : tensor<i32>
}
