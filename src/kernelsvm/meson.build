subdir('_runtime/native')

fs = import('fs')

# The compiled modules, from the lowest layer up. Python modules are found by their folder.
compiled = [
  '_runtime/core',
  '_linalg/cg_search',
  '_linalg/cholesky',
  '_linalg/matvec',
  '_linalg/products',
  '_linalg/triangles',
  '_kernels/points',
  '_kernels/tiles/binary',
  '_kernels/tiles/given',
  '_kernels/tiles/integer',
  '_kernels/tiles/inverted_index',
  '_kernels/tiles/mixed',
  '_kernels/tiles/sparse',
  '_kernels/tiles/tiler',
  '_kernels/cells',
  '_kernels/columns',
  '_kernels/dense_gram',
  '_kernels/design',
  '_kernels/evaluator',
  '_kernels/linear_columns',
  '_kernels/local_columns',
  '_kernels/normal_product',
  '_kernels/sparse_gram',
  '_kernels/submatrices',
  '_kernels/symmetric_product',
  '_kernels/used_columns',
  '_kernels/weight_panels',
  '_kernels/weight_vectors',
  '_base/canonical',
  '_base/symmetry',
  '_primal/descent',
  '_primal/directions',
  '_primal/features',
  '_primal/gram',
  '_primal/inner_cg',
  '_primal/lasso',
  '_primal/losses',
  '_primal/newton_method',
  '_primal/passes',
  '_primal/penalty',
  '_primal/quadratic',
  '_primal/smoothing',
  '_primal/state',
  '_primal/wide',
  '_solver/block_newton',
  '_solver/cache_completion',
  '_solver/extrapolation',
  '_solver/face',
  '_solver/feasible_start',
  '_solver/gradient',
  '_solver/kernel_block',
  '_solver/kernel_cache',
  '_solver/limits',
  '_solver/neighbours',
  '_solver/newton',
  '_solver/selection',
  '_solver/stored_kernel',
  '_solver/strategy',
  '_solver/turns',
  '_solver/variables',
  '_solver/working_set',
  '_smo',
  '_training/find_duplicates',
  '_training/platt',
  '_training/small_dual',
  '_training/small_pairs',
  '_training/small_solver',
  'ridge/_dual/vecchia_blocks',
  'ridge/_primal/row_product',
  'ridge/_primal/sparse_product',
  'io/_parser',
  '_deploy/one_row',
]

# Cython's support code is built once, and not into every module.
memoryviews = custom_target(
  output: '_memoryviews.cpp',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--cplus', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_memoryviews', memoryviews, install: true, subdir: 'kernelsvm')

unshipped = [
  'meson.build', '_runtime/primitives.pxd', '_kernels/sparse_rows.pxd', '_linalg/vectors.pxd', '_solver/ranking.pxd',
]
foreach module : compiled
  py.extension_module(
    fs.name(module),
    module + '.pyx',
    # Only one module links the native code, so that the process has one thread pool.
    dependencies: module == '_runtime/core' ? native : [],
    include_directories: {'io/_parser': '../../vendor', '_deploy/one_row': '_deploy/include'}.get(module, []),
    install: true,
    subdir: fs.parent('kernelsvm' / module),
  )
  unshipped += [module + '.pyx', module + '.pxd']
endforeach

unshipped_folders = ['_runtime/native', '__pycache__']
foreach folder : [
  '_runtime', '_linalg', '_kernels', '_kernels/tiles', '_prediction', '_base', '_solver', '_primal', '_training',
  'ridge', 'ridge/_dual', 'ridge/_primal', 'svm', '_search', 'io', '_deploy', 'dask', 'onnx', '_cli',
]
  unshipped_folders += folder / '__pycache__'
endforeach

install_subdir(
  '.',
  install_dir: py.get_install_dir() / 'kernelsvm',
  strip_directory: true,
  install_tag: 'python-runtime',
  exclude_files: unshipped,
  exclude_directories: unshipped_folders,
)
