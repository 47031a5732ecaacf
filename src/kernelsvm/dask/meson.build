py.install_sources(
  '__init__.py',
  '_blocks.py',
  '_pieces.py',
  '_predict.py',
  '_ridge.py',
  '_rows.py',
  '_scan.py',
  '_survey.py',
  '_svm.py',
  subdir: 'kernelsvm/dask',
)
