py.install_sources(
  '__init__.py',
  '_cg.py',
  '_costs.py',
  '_direct.py',
  '_dual.py',
  '_kernel_ridge.py',
  '_leave_one_out.py',
  '_linalg.py',
  '_linear.py',
  '_model.py',
  '_nystrom.py',
  '_pivoting.py',
  '_preconditioner.py',
  '_primal.py',
  '_problem.py',
  '_ridge.py',
  '_ridge_cv.py',
  '_sparse_factor.py',
  '_summary.py',
  '_system.py',
  subdir: 'kernelsvm/ridge',
)

foreach name : ['_dense', '_patches', '_symmetric']
  py.extension_module(name, name + '.pyx', include_directories: '..', install: true, subdir: 'kernelsvm/ridge')
  py.install_sources(name + '.pyi', subdir: 'kernelsvm/ridge')
endforeach
