py.install_sources(
  '__init__.py',
  '_data.py',
  '_estimators.py',
  '_files.py',
  '_options.py',
  '_report.py',
  'predict.py',
  'scale.py',
  'train.py',
  'tune.py',
  subdir: 'kernelsvm/_cli',
)
