project(
  'kernelsvm',
  'cpp', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'cython_language=cpp'],
)

py = import('python').find_installation(pure: false)

add_project_arguments(
  '-Xboundscheck=False', '-Xwraparound=False', '-Xcdivision=True', '-Xinitializedcheck=False',
  '-Xauto_pickle=False', '-Xbinding=False', '--shared=kernelsvm._memoryviews',
  language: 'cython',
)

subdir('src/kernelsvm')
