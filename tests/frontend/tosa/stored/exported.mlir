module {
  func.func @main(%arg0: tensor<1x3x16x16xf32>) -> tensor<1x5xf32> {
    %0 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32_4> : tensor<4xf32>}> : () -> tensor<4xf32>
    %1 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32_1> : tensor<4xf32>}> : () -> tensor<4xf32>
    %2 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %3 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<4xf32>}> : () -> tensor<4xf32>
    %4 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %5 = tosa.const_shape  {values = dense<[1, 4, 1, 1]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %6 = tosa.const_shape  {values = dense<[1, 1, 16]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %7 = tosa.const_shape  {values = dense<[1, 5]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %8 = "tosa.const"() <{values = dense<"0x8BDABCBA6E96503DE29905BEC56ED33D293A6EBDE2A1ABBD543222BE9CF21ABD58288F3DDB0711BEFC443CBEC5A4233ECCCD97BDE48302BE2D3A22BDC461533D0379A2BD0E78133E56E479BBB69AE93B221DFEBCFC401C3E09D19B3D43D2A63CD7E88BBCDD7DEC3DF270323EA2D036BEFD12E6BD9A30CBBDEC1FF8BD6966293E2EADF83D619047BD1CDFAF3D6317E73D88A299BD1C07BF3D54CCAEBD87442A3E9AD3253CFC8AE3BBDB78FFBD6511CABD3613FC3D416FB5BD395D053DA8E9433E28AE09BE8F0038BE206D9C3D299138BE34650EBE15FBD43CCB21043EC6246E3D6AE69A3DBA11E8BDE15ED83D0448233EF4E3123DF6FCC6BCA57D2B3EE2C918BED7C7F03B94E22D3EF29508BEADA5363DD9E01C3DE89ACBBD8C83F43D215E2BBE3456B23D72393D3EE807913CB1819E3DAEDD17BE2093F6BDF077E9BD887090BDC0A837BE1F182F3ECD7C903DC5F3E2BDE0D7153E9451C73D7664393EEC9444BE76130D3EDEC9043E0C8B133D5D5F933D9FDAABBDFCCA04BDC90B43BEA06546BD34B801BD0CADFFBD3ABA3BBE566BB4BD86CCC43D7BB262BB7091973DB5FC243D8C6714BEFF72E9BDF5BA19BEAA0218BE"> : tensor<4x3x3x3xf32>}> : () -> tensor<4x3x3x3xf32>
    %9 = "tosa.const"() <{values = dense<9.99999974E-6> : tensor<1xf32>}> : () -> tensor<1xf32>
    %10 = "tosa.const"() <{values = dense<5.000000e-01> : tensor<1xf32>}> : () -> tensor<1xf32>
    %11 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
    %12 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32_2> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
    %13 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32_3> : tensor<1x4x1x1xf32>}> : () -> tensor<1x4x1x1xf32>
    %14 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %15 = "tosa.const"() <{values = dense<6.000000e+00> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %16 = "tosa.const"() <{values = dense<[[[[-0.0183665361], [0.0150408745], [-0.083443284], [-0.0342667513]], [[0.0500483513], [0.0486336946], [-0.162371129], [0.0092640724]], [[-0.136510104], [0.0790580958], [-0.116611123], [-0.0287563019]]], [[[0.19779253], [0.130809426], [-0.273207247], [0.0674604625]], [[-0.202846378], [0.0199667215], [-0.0709050521], [0.211946487]], [[0.302456707], [-0.162642926], [0.0712521523], [0.315748751]]], [[[0.228433296], [0.15772967], [-0.217155263], [0.2116853]], [[-0.281094313], [-0.319749653], [-0.0171064548], [0.316471189]], [[-0.0829614401], [-0.197568893], [0.238616943], [-0.0241072178]]]]> : tensor<3x3x4x1xf32>}> : () -> tensor<3x3x4x1xf32>
    %17 = "tosa.const"() <{values = dense<[[[-0.124261588, -0.0391198695, 0.0268262327, -0.145676374, 0.0313665867], [-0.191577941, 0.00323304534, -0.0523421764, 0.0854362547, -0.0570861697], [-0.233963013, -0.113568723, 0.17852816, -0.148978293, -0.00175660849], [-0.211002052, 9.417480e-02, 0.0697861314, -0.00545430183, 0.0318982601], [-0.050709188, -0.225014597, 0.120126337, 0.010517031, -0.195551276], [0.137101501, -0.01687181, 0.0882897377, 0.16115576, -0.131032854], [0.135160267, 0.219854861, -0.0601186752, -0.188980013, 0.201873183], [-0.24110797, -1.019730e-01, -0.0525763631, -0.171628058, -0.202886671], [0.15594551, 0.225750774, -0.206020355, -0.145165384, -0.0179515481], [-0.195627362, 0.0905384421, 0.135461032, 0.174983352, 0.247309685], [-0.052852571, -0.225615233, 0.198494524, -0.0898662507, 0.0903092623], [-0.101368159, 0.158174336, 0.171056211, 0.210872173, 7.078260e-03], [-0.0481538177, -0.0288486183, -0.176344573, 0.0904018878, -0.216652483], [-0.0490856767, -0.11160171, 0.0111499727, 0.0316565037, 0.123844475], [-0.224337488, 0.199913323, -0.17623353, -0.00186100602, -0.178070188], [-0.215859473, -0.202023804, -0.137621045, -0.0494203866, -0.0709660649]]]> : tensor<1x16x5xf32>}> : () -> tensor<1x16x5xf32>
    %18 = "tosa.const"() <{values = dense_resource<torch_tensor_5_torch.float32> : tensor<1x5xf32>}> : () -> tensor<1x5xf32>
    %19 = "tosa.const"() <{values = dense<1.000000e+00> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %20 = "tosa.const"() <{values = dense<5.000000e-01> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %21 = "tosa.const"() <{values = dense<0.707106769> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %22 = "tosa.const"() <{values = dense<2.000000e-01> : tensor<1x1xf64>}> : () -> tensor<1x1xf64>
    %23 = "tosa.const"() <{values = dense<2.000000e-01> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %24 = "tosa.const"() <{values = dense<9.99999974E-6> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %25 = "tosa.const"() <{values = dense_resource<torch_tensor_5_torch.float32_1> : tensor<1x5xf32>}> : () -> tensor<1x5xf32>
    %26 = "tosa.const"() <{values = dense_resource<torch_tensor_5_torch.float32_2> : tensor<1x5xf32>}> : () -> tensor<1x5xf32>
    %27 = tosa.transpose %arg0 {perms = array<i32: 0, 2, 3, 1>} : (tensor<1x3x16x16xf32>) -> tensor<1x16x16x3xf32>
    %28 = tosa.conv2d %27, %8, %3, %2, %2 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 0, 1, 0>, stride = array<i64: 2, 2>} : (tensor<1x16x16x3xf32>, tensor<4x3x3x3xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8x4xf32>
    %29 = tosa.transpose %28 {perms = array<i32: 0, 3, 1, 2>} : (tensor<1x8x8x4xf32>) -> tensor<1x4x8x8xf32>
    %30 = tosa.add %9, %1 : (tensor<1xf32>, tensor<4xf32>) -> tensor<4xf32>
    %31 = tosa.pow %30, %10 : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
    %32 = tosa.reciprocal %31 : (tensor<4xf32>) -> tensor<4xf32>
    %33 = tosa.sub %29, %11 : (tensor<1x4x8x8xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x8x8xf32>
    %34 = tosa.reshape %32, %5 : (tensor<4xf32>, !tosa.shape<4>) -> tensor<1x4x1x1xf32>
    %35 = tosa.mul %33, %34, %4 : (tensor<1x4x8x8xf32>, tensor<1x4x1x1xf32>, tensor<1xi8>) -> tensor<1x4x8x8xf32>
    %36 = tosa.mul %35, %12, %4 : (tensor<1x4x8x8xf32>, tensor<1x4x1x1xf32>, tensor<1xi8>) -> tensor<1x4x8x8xf32>
    %37 = tosa.add %36, %13 : (tensor<1x4x8x8xf32>, tensor<1x4x1x1xf32>) -> tensor<1x4x8x8xf32>
    %38 = tosa.maximum %37, %14 : (tensor<1x4x8x8xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x8x8xf32>
    %39 = tosa.minimum %38, %15 : (tensor<1x4x8x8xf32>, tensor<1x1x1x1xf32>) -> tensor<1x4x8x8xf32>
    %40 = tosa.transpose %39 {perms = array<i32: 0, 2, 3, 1>} : (tensor<1x4x8x8xf32>) -> tensor<1x8x8x4xf32>
    %41 = tosa.depthwise_conv2d %40, %16, %0, %2, %2 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>} : (tensor<1x8x8x4xf32>, tensor<3x3x4x1xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8x4xf32>
    %42 = tosa.clamp %41 {max_val = 3.40282347E+38 : f32, min_val = 0.000000e+00 : f32} : (tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
    %43 = tosa.max_pool2d %42 {kernel = array<i64: 3, 3>, pad = array<i64: 1, 0, 1, 0>, stride = array<i64: 2, 2>} : (tensor<1x8x8x4xf32>) -> tensor<1x4x4x4xf32>
    %44 = tosa.avg_pool2d %43, %2, %2 {acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<1x4x4x4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2x4xf32>
    %45 = tosa.transpose %44 {perms = array<i32: 0, 3, 1, 2>} : (tensor<1x2x2x4xf32>) -> tensor<1x4x2x2xf32>
    %46 = tosa.reshape %45, %6 : (tensor<1x4x2x2xf32>, !tosa.shape<3>) -> tensor<1x1x16xf32>
    %47 = tosa.matmul %46, %17, %2, %2 : (tensor<1x1x16xf32>, tensor<1x16x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x5xf32>
    %48 = tosa.reshape %47, %7 : (tensor<1x1x5xf32>, !tosa.shape<2>) -> tensor<1x5xf32>
    %49 = tosa.add %48, %18 : (tensor<1x5xf32>, tensor<1x5xf32>) -> tensor<1x5xf32>
    %50 = tosa.mul %49, %21, %4 : (tensor<1x5xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    %51 = tosa.erf %50 : (tensor<1x5xf32>) -> tensor<1x5xf32>
    %52 = tosa.add %51, %19 : (tensor<1x5xf32>, tensor<1x1xf32>) -> tensor<1x5xf32>
    %53 = tosa.mul %20, %52, %4 : (tensor<1x1xf32>, tensor<1x5xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    %54 = tosa.mul %49, %53, %4 : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    %55 = tosa.cast %54 : (tensor<1x5xf32>) -> tensor<1x5xf64>
    %56 = tosa.reduce_sum %55 {axis = 1 : i32} : (tensor<1x5xf64>) -> tensor<1x1xf64>
    %57 = tosa.mul %56, %22, %4 : (tensor<1x1xf64>, tensor<1x1xf64>, tensor<1xi8>) -> tensor<1x1xf64>
    %58 = tosa.sub %55, %57 : (tensor<1x5xf64>, tensor<1x1xf64>) -> tensor<1x5xf64>
    %59 = tosa.mul %58, %58, %4 : (tensor<1x5xf64>, tensor<1x5xf64>, tensor<1xi8>) -> tensor<1x5xf64>
    %60 = tosa.reduce_sum %59 {axis = 1 : i32} : (tensor<1x5xf64>) -> tensor<1x1xf64>
    %61 = tosa.mul %60, %22, %4 : (tensor<1x1xf64>, tensor<1x1xf64>, tensor<1xi8>) -> tensor<1x1xf64>
    %62 = tosa.cast %61 : (tensor<1x1xf64>) -> tensor<1x1xf32>
    %63 = tosa.reduce_sum %54 {axis = 1 : i32} : (tensor<1x5xf32>) -> tensor<1x1xf32>
    %64 = tosa.mul %63, %23, %4 : (tensor<1x1xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x1xf32>
    %65 = tosa.add %62, %24 : (tensor<1x1xf32>, tensor<1x1xf32>) -> tensor<1x1xf32>
    %66 = tosa.rsqrt %65 : (tensor<1x1xf32>) -> tensor<1x1xf32>
    %67 = tosa.sub %54, %64 : (tensor<1x5xf32>, tensor<1x1xf32>) -> tensor<1x5xf32>
    %68 = tosa.mul %67, %66, %4 : (tensor<1x5xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    %69 = tosa.mul %68, %25, %4 : (tensor<1x5xf32>, tensor<1x5xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    %70 = tosa.add %69, %26 : (tensor<1x5xf32>, tensor<1x5xf32>) -> tensor<1x5xf32>
    %71 = tosa.reduce_max %70 {axis = 1 : i32} : (tensor<1x5xf32>) -> tensor<1x1xf32>
    %72 = tosa.sub %70, %71 : (tensor<1x5xf32>, tensor<1x1xf32>) -> tensor<1x5xf32>
    %73 = tosa.exp %72 : (tensor<1x5xf32>) -> tensor<1x5xf32>
    %74 = tosa.reduce_sum %73 {axis = 1 : i32} : (tensor<1x5xf32>) -> tensor<1x1xf32>
    %75 = tosa.reciprocal %74 : (tensor<1x1xf32>) -> tensor<1x1xf32>
    %76 = tosa.mul %73, %75, %4 : (tensor<1x5xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<1x5xf32>
    return %76 : tensor<1x5xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32_4: "0x04000000445099BE80D121BE686A683EAB9C0DBB",
      torch_tensor_4_torch.float32_1: "0x040000004663AB3FCF4FBD3FE8FEC63F5B88B23F",
      torch_tensor_4_torch.float32: "0x040000001D99ABBDA8CD5E3DE02B893BBCF9BCBC",
      torch_tensor_4_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F",
      torch_tensor_4_torch.float32_3: "0x0400000000000000000000000000000000000000",
      torch_tensor_5_torch.float32: "0x04000000CCC8ABBD38A417BD8036333B9626533E80ABFF3C",
      torch_tensor_5_torch.float32_1: "0x040000000000803F0000803F0000803F0000803F0000803F",
      torch_tensor_5_torch.float32_2: "0x040000000000000000000000000000000000000000000000"
    }
  }
#-}
