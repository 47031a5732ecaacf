project(
  'kernelsvm',
  'cpp', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'cython_language=cpp'],
)

cpp = meson.get_compiler('cpp')
vector_extensions = '''
  typedef int Words __attribute__((vector_size(16)));
  typedef float Floats __attribute__((vector_size(16)));
  Floats convert(Words x) { return __builtin_convertvector(x, Floats); }
'''
# On Windows, GCC misaligns the stack for AVX, and its code crashes.
is_gcc_for_windows = cpp.get_id() == 'gcc' and host_machine.system() == 'windows'
if is_gcc_for_windows or not cpp.compiles(vector_extensions, name: 'vector extensions')
  remedy = {
    'windows': 'Add "C++ Clang tools for Windows" in the Visual Studio Installer. Then, in an x64 Native Tools '
      + 'Command Prompt, run "set CXX=clang-cl" and install again.',
    'darwin': 'Run "xcode-select --install", and install again.',
  }.get(host_machine.system(), 'Install GCC 9 or later, or Clang, and name it in the variable CXX.')
  error('kernelsvm cannot be built with @0@ @1@. @2@'.format(cpp.get_id(), cpp.version(), remedy))
endif

py = import('python').find_installation(pure: false)

# Without this, importing the package would turn the GIL back on.
if py.get_variable('Py_GIL_DISABLED', 0) == 1
  add_project_arguments('-DCYTHON_FREETHREADING_COMPATIBLE=1', language: 'cpp')
endif

add_project_arguments(
  '-Xboundscheck=False', '-Xwraparound=False', '-Xcdivision=True', '-Xinitializedcheck=False',
  '-Xauto_pickle=False', '-Xbinding=False', '--shared=kernelsvm._memoryviews',
  language: 'cython',
)

subdir('src/kernelsvm')
