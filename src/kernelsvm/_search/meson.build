py.install_sources(
  '__init__.py',
  '_grid.py',
  '_paths.py',
  '_record.py',
  '_responses.py',
  '_scoring.py',
  '_search_cv.py',
  '_validator.py',
  subdir: 'kernelsvm/_search',
)
