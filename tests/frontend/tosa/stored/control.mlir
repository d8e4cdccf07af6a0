// Counts the steps that take a number to 1 in Collatz's way, and adds a row to a matrix at each odd one.
func.func private @halve(%n: tensor<i32>) -> tensor<i32> {
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %0 = tosa.logical_right_shift %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

func.func @collatz(%start: tensor<i32>, %row: tensor<1x?xi32>) -> (tensor<i32>, tensor<?x?xi32>) {
  %zero = "tosa.const"() <{values = dense<0> : tensor<i32>}> : () -> tensor<i32>
  %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
  %first = tosa.identity %row : (tensor<1x?xi32>) -> tensor<?x?xi32>
  %last:3 = tosa.while_loop (%n = %start, %count = %zero, %rows = %first)
      : (tensor<i32>, tensor<i32>, tensor<?x?xi32>) -> (tensor<i32>, tensor<i32>, tensor<?x?xi32>) {
    %goes_on = tosa.greater %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %goes_on : tensor<i1>
  } do {
  ^bb0(%n: tensor<i32>, %count: tensor<i32>, %rows: tensor<?x?xi32>):
    %bit = tosa.bitwise_and %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %is_odd = tosa.cast %bit : (tensor<i32>) -> tensor<i1>
    %next = tosa.cond_if %is_odd (%m = %n) : tensor<i1> (tensor<i32>) -> tensor<i32> {
    ^bb0(%m: tensor<i32>):
      %twice = tosa.add %m, %m : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %thrice = tosa.add %twice, %m : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %more = tosa.add %thrice, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
      tosa.yield %more : tensor<i32>
    } else {
    ^bb0(%m: tensor<i32>):
      %half = func.call @halve(%m) : (tensor<i32>) -> tensor<i32>
      tosa.yield %half : tensor<i32>
    }
    // The older form, whose regions take no arguments.
    %longer = tosa.cond_if %is_odd -> (tensor<?x?xi32>) {
      %joined = tosa.concat %rows, %row {axis = 0 : i32} : (tensor<?x?xi32>, tensor<1x?xi32>) -> tensor<?x?xi32>
      tosa.yield %joined : tensor<?x?xi32>
    } else {
      tosa.yield %rows : tensor<?x?xi32>
    }
    %counted = tosa.add %count, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %next, %counted, %longer : tensor<i32>, tensor<i32>, tensor<?x?xi32>
  }
  return %last#1, %last#2 : tensor<i32>, tensor<?x?xi32>
}
