py.install_sources(
  '__init__.py',
  '_atomic.py',
  '_parser.pyi',
  '_rows.py',
  '_scaling.py',
  '_streams.py',
  '_svmlight.py',
  '_table.py',
  subdir: 'kernelsvm/io',
)

py.extension_module('_parser', '_parser.pyx', install: true, subdir: 'kernelsvm/io')
