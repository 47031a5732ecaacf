subdir('_native')

py.install_sources(
  '__init__.py',
  '_estimator.py',
  '_exceptions.py',
  '_expansion.py',
  '_kernels.py',
  '_memory.py',
  '_parameters.py',
  '_scores.py',
  '_space.py',
  '_threads.py',
  '_types.py',
  '_validation.py',
  'py.typed',
  subdir: 'kernelsvm',
)

# Only _runtime links the native code, so that the process has one thread pool.
compiled = [
  '_evaluator',
  '_gram',
  '_linear_gram',
  '_points',
  '_runtime',
  '_sparse_tiles',
  '_tiles',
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

subdir('io')
