py.install_sources('__init__.py', subdir: 'kernelsvm/io')
