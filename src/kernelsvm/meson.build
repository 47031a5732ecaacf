py.install_sources(
  '__init__.py',
  '_exceptions.py',
  'py.typed',
  subdir: 'kernelsvm',
)

subdir('io')
