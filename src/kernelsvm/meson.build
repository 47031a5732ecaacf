subdir('_native')

py.install_sources(
  '__init__.py',
  '__main__.py',
  '_estimator.py',
  '_exceptions.py',
  '_expansion.py',
  '_folds.py',
  '_kernels.py',
  '_memory.py',
  '_parameters.py',
  '_progress.py',
  '_scores.py',
  '_space.py',
  '_threads.py',
  '_types.py',
  '_validation.py',
  '_votes.py',
  'plot.py',
  'py.typed',
  subdir: 'kernelsvm',
)

# Cython's support code, built once and not into every module.
memoryviews = custom_target(
  output: '_memoryviews.cpp',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--cplus', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_memoryviews', memoryviews, install: true, subdir: 'kernelsvm')

# Only _runtime links the native code, so that the process has one thread pool.
compiled = [
  '_block',
  '_cache',
  '_effort',
  '_evaluator',
  '_feasible',
  '_flag_tiles',
  '_gram',
  '_grid_tiles',
  '_inverted_tiles',
  '_linalg',
  '_linear_gram',
  '_newton',
  '_pacing',
  '_platt',
  '_points',
  '_runtime',
  '_selection',
  '_smo',
  '_sparse_tiles',
  '_tiles',
  '_twins',
  '_variables',
  '_working_set',
]
foreach name : compiled
  py.extension_module(
    name,
    name + '.pyx',
    dependencies: name == '_runtime' ? native : [],
    install: true,
    subdir: 'kernelsvm',
  )
  py.install_sources(name + '.pyi', subdir: 'kernelsvm')
endforeach

subdir('_cli')
subdir('io')
subdir('svm')
subdir('_search')
subdir('ridge')
subdir('dask')
