py.install_sources(
  '__init__.py',
  '_atomic.py',
  '_container.py',
  '_fields.py',
  '_libsvm_header.py',
  '_libsvm_models.py',
  '_models.py',
  '_range_files.py',
  '_rows.py',
  '_scaled.py',
  '_scaling.py',
  '_schema.py',
  '_streams.py',
  '_svmlight.py',
  '_table.py',
  '_values.py',
  '_parser.pyi',
  subdir: 'kernelsvm/io',
)

py.extension_module('_parser', '_parser.pyx', install: true, subdir: 'kernelsvm/io')
