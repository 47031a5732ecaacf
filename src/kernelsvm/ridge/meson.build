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
  '_patches.pyi',
  '_pivoting.py',
  '_preconditioner.py',
  '_primal.py',
  '_problem.py',
  '_products.pyi',
  '_ridge.py',
  '_ridge_cv.py',
  '_summary.py',
  '_system.py',
  subdir: 'kernelsvm/ridge',
)

foreach name : ['_patches', '_products']
  py.extension_module(name, name + '.pyx', include_directories: '..', install: true, subdir: 'kernelsvm/ridge')
endforeach
