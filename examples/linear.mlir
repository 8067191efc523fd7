// A layer of a network: relu(x * transpose(weights) + bias), for any number of rows.
func.func @linear(%x: tensor<?x1024xbf16>, %weights: tensor<512x1024xbf16>,
                  %bias: tensor<512xf32>) -> tensor<?x512xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x1024xbf16>

  %room = tensor.empty(%rows) : tensor<?x512xf32>
  %start = linalg.broadcast ins(%bias : tensor<512xf32>) outs(%room : tensor<?x512xf32>)
      dimensions = [0]
  %sums = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                                         affine_map<(m, n, k) -> (n, k)>,
                                         affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %weights : tensor<?x1024xbf16>, tensor<512x1024xbf16>)
      outs(%start : tensor<?x512xf32>) -> tensor<?x512xf32>

  %out = tensor.empty(%rows) : tensor<?x512xbf16>
  %y = linalg.map ins(%sums : tensor<?x512xf32>) outs(%out : tensor<?x512xbf16>)
      (%sum: f32, %unused: bf16) {
    %positive = arith.maximumf %sum, %zero : f32
    %narrow = arith.truncf %positive : f32 to bf16
    linalg.yield %narrow : bf16
  }
  return %y : tensor<?x512xbf16>
}
